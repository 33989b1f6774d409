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
)

const npyMagic = "\x93NUMPY"

var (
	npyType    = regexp.MustCompile(`['"]descr['"]: *['"]([<>|=])([biufSU])(\d+)['"]`)
	npyShape   = regexp.MustCompile(`['"]shape['"]: *\(([\d, L]*)\)`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]: *True`)
	digits     = regexp.MustCompile(`\d+`)
)

// An npyLayout is what a NumPy header says.
type npyLayout struct {
	kind    byte // b, i, u, f, or S or U for text
	width   int  // of a value: in bytes, or in letters for text
	order   binary.ByteOrder
	shape   []int
	fortran bool
}

// readNPYLayout reads the header as text, and never unpickles.
func readNPYLayout(r io.Reader) (l npyLayout, err error) {
	header, err := npyHeader(r)
	if err != nil {
		return l, err
	}
	kind := npyType.FindStringSubmatch(header)
	sizes := npyShape.FindStringSubmatch(header)
	if kind == nil || sizes == nil {
		return l, errNotNumbers
	}
	l = npyLayout{kind: kind[2][0], order: binary.LittleEndian, fortran: npyFortran.MatchString(header)}
	l.width, _ = strconv.Atoi(kind[3])
	if kind[1] == ">" {
		l.order = binary.BigEndian
	}
	for _, text := range digits.FindAllString(sizes[1], -1) {
		n, _ := strconv.Atoi(text) // one too large becomes the largest int, which is refused
		l.shape = append(l.shape, n)
	}
	return l, nil
}

var errNotNumbers = errors.New("it is not an array of real numbers")

// maxColours is the longest axis of an array that is taken for channels.
const maxColours = 4

// array guesses what the axes mean, which neither NumPy nor HDF5 says.
// Beyond two, the last is channels if it is short, or else the first if that is; the rest is space.
func (l npyLayout) array(format string) (*Array, error) {
	shape, rank := l.shape, len(l.shape)
	if rank < 2 || rank > 4 {
		return nil, fmt.Errorf("it has %d axes, and an image or volume has 2 to 4", rank)
	}
	strides, stride := make([]int, rank), 1
	for i := range rank {
		axis := rank - 1 - i
		if l.fortran {
			axis = i
		}
		strides[axis], stride = stride, stride*shape[axis]
	}
	channelsFirst := rank > 2 && shape[rank-1] > maxColours && shape[0] <= maxColours
	switch {
	case channelsFirst:
		shape = slices.Concat(shape[1:], shape[:1])
		strides = slices.Concat(strides[1:], strides[:1])
	case rank == 2 || rank == 3 && shape[2] > maxColours:
		shape = slices.Concat(shape, []int{1})
		strides = append(strides, 0)
	}
	a, err := l.newArray(format, shape)
	if err != nil {
		return nil, err
	}
	a.strides, a.folded = strides, channelsFirst
	if channelsFirst && rank == 3 && l.shape[0] > 1 {
		a.Notes = append(a.Notes, "these arrays have a short first axis, which is taken for channels and not for slices")
	}
	return a, nil
}

func (l npyLayout) newArray(format string, shape []int) (*Array, error) {
	switch l.kind {
	case 'S', 'U':
		return nil, errNotNumbers
	case 'b':
		a, err := newArray(format, Type{'u', l.width}, l.order, shape...)
		if err == nil {
			a.white = 1
		}
		return a, err
	}
	return newArray(format, Type{l.kind, l.width}, l.order, shape...)
}

func decodeNPY(content []byte) (*Array, error) {
	r := bytes.NewReader(content)
	a, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	return a.fill(content[len(content)-r.Len():])
}

// readNPYHeader gives an array that has no values yet.
func readNPYHeader(r io.Reader) (*Array, error) {
	l, err := readNPYLayout(r)
	if err != nil {
		return nil, err
	}
	return l.array("npy")
}

func npyHeader(r io.Reader) (string, error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(r, start[:10]); err != nil || string(start[:6]) != npyMagic {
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

// decodeNPZ takes an archive's only array, or else its depth map.
func decodeNPZ(content []byte) (*Array, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	chosen := slices.IndexFunc(archive.File, func(f *zip.File) bool {
		return len(archive.File) == 1 || f.Name == "depth.npy" || f.Name == "velodyne_depth.npy"
	})
	if chosen < 0 {
		return nil, fmt.Errorf("it holds %d files, and an image is an archive's only array, "+
			"or the one named depth or velodyne_depth", len(archive.File))
	}
	r, err := archive.File[chosen].Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	a, err := readNPYHeader(r)
	if err != nil {
		return nil, err
	}
	a.Format = "npz"
	return a.inflate(r, len(content))
}
