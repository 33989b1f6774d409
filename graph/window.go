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

// A WindowND is a [Window] that may differ between the spatial axes.
// Each list has a value for each axis, one value for all of them, or none for the default.
type WindowND struct {
	Stride, Pad, Dilation []int
}

func (w Window) nd() WindowND { return WindowND{[]int{w.Stride}, []int{w.Pad}, []int{w.Dilation}} }

func (w WindowND) along(x Node, size []int) ir.Window {
	return ir.Window{
		Size: size, Stride: perAxis("stride", x, w.Stride, 1), Pad: perAxis("padding", x, w.Pad, 0),
		Dilation: perAxis("dilation", x, w.Dilation, 1),
	}
}

// perAxis gives a setting one value for each spatial axis of x. Where it is absent or 0, that is the fallback.
func perAxis[T int | float64](what string, x Node, values []T, fallback T) []T {
	all := slices.Repeat([]T{fallback}, x.Rank()-2)
	if len(values) > 1 && len(values) != len(all) {
		x.fail("%s %v needs one value, or one for each spatial axis of shape %v", what, values, x.Shape())
	}
	for i := 0; len(values) > 0 && i < len(all); i++ {
		switch value := values[i%len(values)]; {
		case value > 0:
			all[i] = value
		case value != 0:
			x.fail("%s %v must not be negative", what, values)
		}
	}
	return all
}

func checkSpatial(what string, x Node) {
	if x.Rank() < 3 || x.Rank() > 5 {
		x.fail("%s: input of shape %v needs a batch axis, one to three spatial axes and channels", what, x.Shape())
	}
}

// outputShape is the shape that a convolution or pooling of x gives.
func outputShape(x Node, w ir.Window, channels int) []int {
	shape := x.Shape()
	for i, size := range w.Size {
		room := shape[i+1] + w.Pad[i] + w.PadAfter(i) - w.Dilation[i]*(size-1) - 1
		if room < 0 {
			x.fail("input of shape %v is smaller than a window of %v", x.Shape(), w.Size)
		}
		shape[i+1] = room/w.Stride[i] + 1
	}
	shape[len(shape)-1] = channels
	return shape
}
