package imageio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/format/hdf5"
)

var pfmHeader = regexp.MustCompile(`^P([fF])(?:\s|#.*\n)+(\d{1,9})\s+(\d{1,9})\s+(\S+)[ \t\r]*\n`)

// decodePFM uses only the sign of the header's scale, which gives the byte order.
func decodePFM(content []byte) (*Array, error) {
	m := pfmHeader.FindStringSubmatch(string(content[:min(len(content), 1024)]))
	if m == nil {
		return nil, errors.New("its header is malformed")
	}
	width, _ := strconv.Atoi(m[2])
	height, _ := strconv.Atoi(m[3])
	scale, _ := strconv.ParseFloat(m[4], 64)
	if !(math.Abs(scale) > 0) {
		return nil, fmt.Errorf("its scale %q gives no byte order", m[4])
	}
	var order binary.ByteOrder = binary.BigEndian
	if scale < 0 {
		order = binary.LittleEndian
	}
	channels := 1
	if m[1] == "F" {
		channels = 3
	}
	a, err := newArray("pfm", f32, order, height, width, channels)
	if err != nil {
		return nil, err
	}
	const bottomRowFirst = 4
	a.turnUpright(bottomRowFirst)
	return a.fill(content[len(m[0]):])
}

const (
	floSignature  = "PIEH"
	floHeaderSize = 12
	unknownFlow   = 1e9 // or rather, anything beyond it
)

// decodeFlo makes unknown pixels infinite, so that they are not mistaken for values.
func decodeFlo(content []byte) (*Array, error) {
	if len(content) < floHeaderSize {
		return nil, errors.New("it ends within its header")
	}
	le := binary.LittleEndian
	a, err := newArray("flo", f32, le, int(int32(le.Uint32(content[8:]))), int(int32(le.Uint32(content[4:]))), 2)
	if err != nil {
		return nil, err
	}
	if has, needs := len(content)-floHeaderSize, 4*a.Len(); has != needs {
		return nil, fmt.Errorf("it has %d bytes of values, and its size calls for %d", has, needs)
	}
	data := slices.Clone(content[floHeaderSize:])
	read := a.reader()
	unknown := f32.pack(le, []float32{invalid, invalid})
	for pixel := range slices.Chunk(data, 8) {
		if !knownFlow(read(pixel), read(pixel[4:])) {
			copy(pixel, unknown)
		}
	}
	return a.fill(data)
}

func knownFlow(u, v float64) bool { return math.Abs(u) <= unknownFlow && math.Abs(v) <= unknownFlow }

func decodeHDF5(content []byte) (*Array, error) {
	d, err := hdf5.Open(content)
	if err != nil {
		return nil, err
	}
	a, err := npyLayout{kind: d.Kind, width: d.Bytes, order: d.Order, shape: d.Shape}.array("hdf5")
	if err != nil {
		return nil, err
	}
	data, err := d.Read()
	if err != nil {
		return nil, err
	}
	return a.fill(data)
}
