package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Window is a kernel's stride, padding and dilation, alike along each spatial axis.
// A Stride or Dilation of 0 means 1.
type Window struct {
	Stride, Pad, Dilation int
}

// Conv convolves x of [batch, space..., in] with weights of [out, in, kernel...],
// over one to three spatial axes. The bias, of [out], may be the zero Node.
func Conv(x, weights, bias Node, w Window) Node {
	window := convWindow("conv", x, weights, 1, w)
	return convolve(ir.Conv, outputShape(x, window, weights.Dim(0)), window, x, weights, bias)
}

// ConvTranspose is the transpose of [Conv], with weights of [in, out, kernel...].
func ConvTranspose(x, weights, bias Node, w Window) Node {
	window := convWindow("transposed conv", x, weights, 0, w)
	shape := x.Shape()
	for i, size := range window.Size {
		shape[i+1] = (shape[i+1]-1)*window.Stride[i] - 2*window.Pad[i] + window.Dilation[i]*(size-1) + 1
	}
	shape[len(shape)-1] = weights.Dim(1)
	return convolve(ir.ConvGradInput, shape, window, x, weights, bias)
}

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
	window := poolWindow("max pool", x, size, w)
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
func AvgPool(x Node, size int, w Window) Node { return avgPool(x, size, w, false) }

// AvgPoolInside is [AvgPool] over only those pixels of each window that lie inside x,
// as with PyTorch's count_include_pad=False.
func AvgPoolInside(x Node, size int, w Window) Node { return avgPool(x, size, w, true) }

func avgPool(x Node, size int, w Window, excludePadding bool) Node {
	window := poolWindow("average pool", x, size, w)
	if w.Dilation > 1 {
		x.fail("average pool: window %+v must not be dilated", w)
	}
	return apply(ir.AvgPool, outputShape(x, window, x.Dim(-1)), ir.Attr{Window: window, ExcludePadding: excludePadding}, x)
}

func poolWindow(what string, x Node, size int, w Window) ir.Window {
	checkSpatial(what, x)
	if size < 1 || w.Pad > size/2 {
		x.fail("%s: size %d must be positive and at least twice the padding %d", what, size, w.Pad)
	}
	return w.along(x, slices.Repeat([]int{size}, x.Rank()-2))
}

func convolve(op ir.Op, shape []int, window ir.Window, x, weights, bias Node) Node {
	if !bias.Present() {
		return apply(op, shape, ir.Attr{Window: window}, x, weights)
	}
	if !slices.Equal(bias.Shape(), shape[len(shape)-1:]) {
		x.fail("conv: bias of shape %v does not fit weights of shape %v", bias.Shape(), weights.Shape())
	}
	return apply(op, shape, ir.Attr{Window: window}, x, weights, bias)
}

func convWindow(what string, x, weights Node, inAxis int, w Window) ir.Window {
	checkSpatial(what, x)
	if weights.Rank() != x.Rank() || weights.Dim(inAxis) != x.Dim(-1) {
		x.fail("%s: input of shape %v does not fit weights of shape %v", what, x.Shape(), weights.Shape())
	}
	return w.along(x, weights.Shape()[2:])
}

func checkSpatial(what string, x Node) {
	if x.Rank() < 3 || x.Rank() > 5 {
		x.fail("%s: input of shape %v needs a batch axis, one to three spatial axes and channels", what, x.Shape())
	}
}

func (w Window) along(x Node, size []int) ir.Window {
	if min(w.Stride, w.Pad, w.Dilation) < 0 {
		x.fail("window %+v must not be negative", w)
	}
	each := func(n int) []int { return slices.Repeat([]int{n}, len(size)) }
	return ir.Window{Size: size, Stride: each(max(w.Stride, 1)), Pad: each(w.Pad), Dilation: each(max(w.Dilation, 1))}
}

// outputShape is the shape that a convolution or pooling of x gives.
func outputShape(x Node, w ir.Window, channels int) []int {
	shape := x.Shape()
	for i, size := range w.Size {
		room := shape[i+1] + 2*w.Pad[i] - w.Dilation[i]*(size-1) - 1
		if room < 0 {
			x.fail("input of shape %v is smaller than a window of %v", x.Shape(), w.Size)
		}
		shape[i+1] = room/w.Stride[i] + 1
	}
	shape[len(shape)-1] = channels
	return shape
}
