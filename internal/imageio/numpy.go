package imageio

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	npyType    = regexp.MustCompile(`['"]descr['"]: *['"]([<>|=])([biuf])(\d+)['"]`)
	npyShape   = regexp.MustCompile(`['"]shape['"]: *\(([\d, L]*)\)`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]: *True`)
	digits     = regexp.MustCompile(`\d+`)
)

// mostColours is the longest axis of an array that is taken for channels.
const mostColours = 4

// decodeNPY reads the header as text, and never unpickles. NumPy does not say what its axes mean.
// Beyond two, the last is channels if it is short, or else the first if that is; the rest is space.
func decodeNPY(r io.Reader) (*Array, error) {
	header, err := npyHeader(r)
	if err != nil {
		return nil, err
	}
	kind, sizes := npyType.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if kind == nil || sizes == nil {
		return nil, errors.New("it is not an array of real numbers")
	}
	var shape []int
	for _, text := range digits.FindAllString(sizes[1], -1) {
		n, _ := strconv.Atoi(text) // one too large becomes the largest int, which is refused
		shape = append(shape, n)
	}
	rank := len(shape)
	if rank < 2 || rank > 4 {
		return nil, fmt.Errorf("it has %d axes, and an image or volume has 2 to 4", rank)
	}
	strides, stride, fortran := make([]int, rank), 1, npyFortran.MatchString(header)
	for i := range rank {
		axis := map[bool]int{true: i, false: rank - 1 - i}[fortran]
		strides[axis], stride = stride, stride*shape[axis]
	}
	switch {
	case rank > 2 && shape[rank-1] > mostColours && shape[0] <= mostColours:
		shape, strides = slices.Concat(shape[1:], shape[:1]), slices.Concat(strides[1:], strides[:1])
	case rank == 2 || rank == 3 && shape[2] > mostColours:
		shape, strides = append(shape, 1), append(strides, 0)
	}

	width, _ := strconv.Atoi(kind[3])
	order := map[bool]binary.ByteOrder{true: binary.BigEndian, false: binary.LittleEndian}[kind[1] == ">"]
	a, err := newArray("npy", Type{strings.ReplaceAll(kind[2], "b", "u")[0], width}, order, shape...)
	if err != nil {
		return nil, err
	}
	if a.strides = strides; kind[2] == "b" {
		a.white = 1
	}
	return a.readFrom(r, 0)
}

func npyHeader(r io.Reader) (string, error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(r, start[:10]); err != nil || string(start[:6]) != "\x93NUMPY" {
		return "", errors.New("it has no NumPy header")
	}
	if version := start[6]; version > 1 { // which has a longer length
		if _, err := io.ReadFull(r, start[10:]); err != nil {
			return "", err
		}
	}
	header := make([]byte, min(binary.LittleEndian.Uint32(start[8:]), 1<<20))
	_, err := io.ReadFull(r, header)
	return string(header), err
}

// decodeNPZ takes an archive with one array.
func decodeNPZ(content []byte) (*Array, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	if len(archive.File) != 1 {
		return nil, fmt.Errorf("it holds %d files, and an image is an archive of one array", len(archive.File))
	}
	r, err := archive.File[0].Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	a, err := decodeNPY(r)
	if err == nil {
		a.Format = "npz"
	}
	return a, err
}
