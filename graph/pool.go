package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// MaxPool takes the largest value in each window with sides of the given size.
// Padding never wins, and the gradient goes to the first of equal values.
func MaxPool(x Node, size int, w Window) Node {
	y, _ := MaxPoolPlaces(x, size, w)
	return y
}

// Places is a max pool's indices: where in its input it found each of its values.
type Places struct{ pool Node }

// MaxPoolPlaces is [MaxPool], and also returns the indices for [Unpool].
func MaxPoolPlaces(x Node, size int, w Window) (y Node, places Places) {
	return MaxPoolND(x, w.pool(size))
}

// A Pool is a pooling window that may differ between the spatial axes. Its lists are as in a [WindowND],
// so the default stride is 1, and not the size as in PyTorch.
type Pool struct {
	Size, Stride, Pad, Dilation []int
	// Ceil is PyTorch's ceil_mode. It keeps a last window that hangs over the end of the padding,
	// unless that window starts beyond the input.
	Ceil bool
}

// MaxPoolND is [MaxPoolPlaces] for any [Pool].
func MaxPoolND(x Node, p Pool) (y Node, places Places) {
	window := p.along("max pool", x)
	shape := outputShape(x, window, x.Dim(-1))
	pool := apply(ir.MaxPool, shape, ir.Attr{Window: window}, x)
	return pick(pool, 0, shape), Places{pool}
}

// Unpool is max unpooling. It puts each value of y, which has the shape of a max pool's result, at its index among
// zeros in the shape of that pool's input. Where overlapping windows chose one index, the values add.
func Unpool(y Node, places Places) Node {
	pool := places.pool.node()
	if !slices.Equal(y.Shape(), pool.Shape) {
		y.fail("unpool: values of shape %v do not fit indices of shape %v", y.Shape(), pool.Shape)
	}
	return apply(ir.Unpool, pool.Inputs[0].Shape, pool.Attr, y, pick(places.pool, 1, pool.Shape))
}

// AvgPool averages each window with sides of the given size. Padding counts as zeros.
func AvgPool(x Node, size int, w Window) Node { return AvgPoolND(x, w.pool(size), true) }

// AvgPoolInside is [AvgPool] over only those pixels of each window that lie inside x,
// as with PyTorch's count_include_pad=False.
func AvgPoolInside(x Node, size int, w Window) Node { return AvgPoolND(x, w.pool(size), false) }

// AvgPoolND is [AvgPool] for any [Pool] that is not dilated, or [AvgPoolInside] if the padding does not count.
// What hangs over the end of the padding never counts.
func AvgPoolND(x Node, p Pool, countPadding bool) Node {
	window := p.along("average pool", x)
	if slices.Max(window.Dilation) > 1 {
		x.fail("average pool: window %+v must not be dilated", p)
	}
	return apply(ir.AvgPool, outputShape(x, window, x.Dim(-1)), ir.Attr{Window: window, ExcludePadding: !countPadding}, x)
}

// AdaptiveAvgPool averages x down to a spatial size, which has one value for each axis or one for all.
// Along an axis, pixel i covers the input from ⌊i·in/out⌋ up to ⌈(i+1)·in/out⌉.
func AdaptiveAvgPool(x Node, size ...int) Node {
	if shape := withSize("adaptive pool", x, size); ir.Size(shape[1:x.Rank()-1]) == 1 {
		return Mean(x, spatialAxes(x)...)
	}
	return ResizeTo(x, Area, size...)
}

// AdaptiveMaxPool takes the largest value in each of the windows of [AdaptiveAvgPool].
// Pooling to one pixel is [ReduceMax], where ties share the gradient; otherwise it goes to the first.
func AdaptiveMaxPool(x Node, size ...int) Node {
	shape := withSize("adaptive pool", x, size)
	if ir.Size(shape[1:x.Rank()-1]) == 1 {
		return ReduceMax(x, spatialAxes(x)...)
	}
	var sides []int
	for _, axis := range spatialAxes(x) {
		x = windowsSideBySide(x, axis, shape[axis])
		sides = append(sides, x.Dim(axis)/shape[axis])
	}
	y, _ := MaxPoolND(x, Pool{Size: sides, Stride: sides})
	return y
}

// windowsSideBySide lays out the windows of adaptive pooling along an axis so that they do not overlap.
// Short ones repeat their last pixel.
func windowsSideBySide(x Node, axis, count int) Node {
	in, side := x.Dim(axis), 0
	if in%count == 0 {
		return x
	}
	for i := range count {
		begin, end := ir.AdaptiveWindow(i, in, count)
		side = max(side, end-begin)
	}
	indices := make([]float32, count*side)
	for i := range indices {
		begin, end := ir.AdaptiveWindow(i/side, in, count)
		indices[i] = float32(min(begin+i%side, end-1))
	}
	swap := []int{0, 1, 2, 3, 4}[:x.Rank()]
	swap[0], swap[axis] = axis, 0
	return Permute(Gather(Permute(x, swap...), x.Const(indices, len(indices))), swap...)
}

func spatialAxes(x Node) []int { return []int{1, 2, 3}[:x.Rank()-2] }

func (w Window) pool(size int) Pool {
	return Pool{Size: []int{size}, Stride: []int{w.Stride}, Pad: []int{w.Pad}, Dilation: []int{w.Dilation}}
}

func (p Pool) along(what string, x Node) ir.Window {
	checkSpatial(what, x)
	window := WindowND{p.Stride, p.Pad, p.Dilation}.along(x, perAxis("size", x, p.Size, 0))
	window.Ceil = p.Ceil
	for i, size := range window.Size {
		if size < 1 || window.Pad[i] > size/2 {
			x.fail("%s: size %d must be positive and at least twice the padding %d", what, size, window.Pad[i])
		}
	}
	return window
}
