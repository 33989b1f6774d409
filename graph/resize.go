package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// An Interpolation says where, along each axis, a resized pixel i reads its input.
// They are the modes of PyTorch's interpolate, without antialiasing.
type Interpolation int

// The interpolations, from a size of in to a size of out.
const (
	Nearest       Interpolation = Interpolation(ir.Nearest)       // pixel ⌊i·in/out⌋
	Linear        Interpolation = Interpolation(ir.Linear)        // at (i+½)·in/out - ½, as with PyTorch's align_corners=False
	LinearAligned Interpolation = Interpolation(ir.LinearAligned) // at i·(in-1)/(out-1), as with align_corners=True
)

// Resize gives x, of [batch, space..., channels], the spatial size of like.
// It does not depend on the values of like.
func Resize(x, like Node, mode Interpolation) Node {
	checkSpatial("resize", x)
	if like.Rank() != x.Rank() {
		x.fail("resize: shape %v cannot be sized like %v", x.Shape(), like.Shape())
	}
	shape := slices.Concat([]int{x.Dim(0)}, like.Shape()[1:x.Rank()-1], []int{x.Dim(-1)})
	return resize(x, shape, mode)
}

// Upsample makes each spatial axis of x a whole number of times as long.
func Upsample(x Node, factor int, mode Interpolation) Node {
	checkSpatial("upsample", x)
	shape := x.Shape()
	for axis := 1; axis < len(shape)-1; axis++ {
		shape[axis] *= factor
	}
	return resize(x, shape, mode)
}

func resize(x Node, shape []int, mode Interpolation) Node {
	if mode < Nearest || mode > LinearAligned {
		x.fail("resize: there is no interpolation %d", mode)
	}
	return rearrange(ir.Resize, shape, ir.Attr{Interpolation: ir.Interpolation(mode)}, x)
}
