package imageio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

var mghTypes = map[float64]Type{0: {'u', 1}, 1: i32, 3: f32, 4: i16, 10: {'u', 2}}

const mghHeaderSize = 284

// decodeMGH reads FreeSurfer's format, whose frames become channels.
func decodeMGH(f File) (*Array, error) {
	start, err := f.peek(mghHeaderSize)
	if err != nil || len(start) < mghHeaderSize {
		return nil, cmp.Or(err, errUnknownFormat)
	}
	h := header{start, binary.BigEndian}
	sizes := h.numbers(field{4, i32}, 5)
	t, ok := mghTypes[sizes[4]]
	if !ok {
		return nil, fmt.Errorf("its type %v is not supported", sizes[4])
	}
	a, err := newArray("mgh", t, h.order, side(sizes[2]), side(sizes[1]), side(sizes[0]), side(sizes[3]))
	if err != nil {
		return nil, err
	}
	a.planar()
	a.header = h
	// The spacing, each axis's direction, and the centre. Without them the volume is coronal.
	geometry := []float64{1, 1, 1, -1, 0, 0, 0, 0, -1, 0, 1, 0, 0, 0, 0}
	a.Oriented = h.number(field{28, i16}) > 0
	if a.Oriented {
		geometry = h.numbers(field{30, f32}, 15)
		if !tensor.Finite(geometry...) {
			return nil, errors.New("its header has numbers that are not finite")
		}
	}
	a.Affine = &[4][4]float64{3: {3: 1}}
	for row := range 3 {
		a.Affine[row][3] = geometry[12+row]
		for axis := range 3 {
			a.Affine[row][axis] = geometry[3+3*axis+row] * geometry[axis]
			a.Affine[row][3] -= a.Affine[row][axis] * sizes[axis] / 2
		}
	}
	return a.readFrom(f.Bytes, mghHeaderSize)
}
