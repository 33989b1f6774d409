package graph

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// An Interpolation says where, along each axis, a resized pixel i reads its input.
// They are the modes of PyTorch's interpolate. The cubic and the antialiased ones take two spatial axes.
type Interpolation int

// The interpolations, from a size of in to a size of out.
const (
	Nearest       Interpolation = Interpolation(ir.Nearest)       // pixel ⌊i·in/out⌋
	Linear        Interpolation = Interpolation(ir.Linear)        // at (i+½)·in/out - ½, as with PyTorch's align_corners=False
	LinearAligned Interpolation = Interpolation(ir.LinearAligned) // at i·(in-1)/(out-1), as with align_corners=True

	NearestExact      Interpolation = Interpolation(ir.NearestExact)      // pixel ⌊(i+½)·in/out⌋
	Cubic             Interpolation = Interpolation(ir.Cubic)             // bicubic, where Linear reads
	CubicAligned      Interpolation = Interpolation(ir.CubicAligned)      // bicubic, where LinearAligned reads
	Area              Interpolation = Interpolation(ir.Area)              // as [AdaptiveAvgPool]
	LinearAntialiased Interpolation = Interpolation(ir.LinearAntialiased) // Linear with antialias=True, as in Pillow
	CubicAntialiased  Interpolation = Interpolation(ir.CubicAntialiased)  // Cubic with antialias=True, as in Pillow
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

// ResizeTo is PyTorch's interpolate to a spatial size, which has one value for each axis or one for all.
// Unlike [Resize], it works out [Nearest] in float32, as PyTorch does, which at a few sizes takes the pixel before.
func ResizeTo(x Node, mode Interpolation, size ...int) Node {
	return interpolate(x, withSize("resize", x, size), mode, nil)
}

// ResizeBy is PyTorch's interpolate by scale factors, one for each spatial axis or one for all. Each size
// becomes ⌊in·factor⌋, and 1/factor stands for in/out in the mode's formula. Otherwise it is [ResizeTo].
func ResizeBy(x Node, mode Interpolation, factors ...float64) Node {
	checkSpatial("resize", x)
	factors = perAxis("scale factor", x, factors, 0)
	shape, whole := x.Shape(), true
	for i, factor := range factors {
		size := float64(shape[i+1]) * factor
		if size < 1 || size > math.MaxInt32 {
			x.fail("resize: shape %v cannot be scaled by %v", x.Shape(), factors)
		}
		shape[i+1], whole = int(size), whole && factor == math.Floor(factor)
	}
	if whole || mode == LinearAligned || mode == CubicAligned || mode == Area {
		factors = nil // the sizes say the same
	}
	return interpolate(x, shape, mode, factors)
}

// withSize is the shape of x at another spatial size.
func withSize(what string, x Node, size []int) []int {
	checkSpatial(what, x)
	shape := x.Shape()
	copy(shape[1:], perAxis("size", x, size, 0))
	if slices.Contains(shape, 0) {
		x.fail("%s: the size %v must be positive", what, size)
	}
	return shape
}

func resize(x Node, shape []int, mode Interpolation) Node {
	return rearrange(ir.Resize, shape, resizeAttr(x, mode), x)
}

func interpolate(x Node, shape []int, mode Interpolation, factors []float64) Node {
	attr := resizeAttr(x, mode)
	attr.Factors = factors
	if mode == Nearest {
		attr.Interpolation = ir.NearestFloat
	}
	if factors != nil {
		return apply(ir.Resize, shape, attr, x)
	}
	return rearrange(ir.Resize, shape, attr, x)
}

func resizeAttr(x Node, mode Interpolation) ir.Attr {
	if mode < Nearest || mode > CubicAntialiased {
		x.fail("resize: there is no interpolation %d", mode)
	}
	if x.Rank() != 4 && slices.Contains([]Interpolation{Cubic, CubicAligned, LinearAntialiased, CubicAntialiased}, mode) {
		x.fail("resize: cubic and antialiased interpolation take two spatial axes, and the shape is %v", x.Shape())
	}
	return ir.Attr{Interpolation: ir.Interpolation(mode)}
}
