package imageio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

const (
	floSignature  = "PIEH"
	floHeaderSize = 12
	unknownFlow   = 1e9 // or rather, anything beyond it
)

// decodeFlo reads Middlebury's flow format. It makes unknown pixels infinite, so that they are not mistaken for values.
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
