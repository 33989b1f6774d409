package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Conv convolves x of [batch, space..., in] with weights of [out, in, kernel...],
// over one to three spatial axes. The bias, of [out], may be the zero Node.
func Conv(x, weights, bias Node, w Window) Node { return ConvND(x, weights, bias, 1, w.nd()) }

// ConvTranspose is the transpose of [Conv], with weights of [in, out, kernel...].
func ConvTranspose(x, weights, bias Node, w Window) Node {
	return ConvTransposeND(x, weights, bias, 1, w.nd())
}

// ConvND is [Conv] with a window for each axis, and with the channels cut into groups that are convolved apart.
// The weights are [out, in/groups, kernel...]. With one group for each channel, it is a depthwise convolution.
func ConvND(x, weights, bias Node, groups int, w WindowND) Node {
	attr := convAttr("conv", x, weights, groups, w)
	if weights.Dim(1)*groups != x.Dim(-1) {
		misfit("conv", x, weights, groups)
	}
	return convolve(ir.Conv, outputShape(x, attr.Window, weights.Dim(0)), attr, x, weights, bias)
}

// ConvTransposeND is the transpose of [ConvND], with weights of [in, out/groups, kernel...]. The output padding,
// which is listed like a stride and is less than it, lengthens the end of each spatial axis.
func ConvTransposeND(x, weights, bias Node, groups int, w WindowND, outputPad ...int) Node {
	attr := convAttr("transposed conv", x, weights, groups, w)
	if weights.Dim(0) != x.Dim(-1) {
		misfit("transposed conv", x, weights, groups)
	}
	shape, window := x.Shape(), attr.Window
	for i, extra := range perAxis("output padding", x, outputPad, 0) {
		if extra >= window.Stride[i] {
			x.fail("transposed conv: output padding %v must be less than the stride %v", outputPad, window.Stride)
		}
		shape[i+1] = (shape[i+1]-1)*window.Stride[i] - 2*window.Pad[i] + window.Dilation[i]*(window.Size[i]-1) + 1 + extra
	}
	shape[len(shape)-1] = weights.Dim(1) * groups
	return convolve(ir.ConvGradInput, shape, attr, x, weights, bias)
}

func convAttr(what string, x, weights Node, groups int, w WindowND) ir.Attr {
	checkSpatial(what, x)
	if weights.Rank() != x.Rank() || groups < 1 || weights.Dim(0)%groups != 0 {
		misfit(what, x, weights, groups)
	}
	return ir.Attr{Window: w.along(x, weights.Shape()[2:]), Groups: groups}
}

func misfit(what string, x, weights Node, groups int) {
	if groups != 1 {
		x.fail("%s: input of shape %v does not fit weights of shape %v in %d groups", what, x.Shape(), weights.Shape(), groups)
	}
	x.fail("%s: input of shape %v does not fit weights of shape %v", what, x.Shape(), weights.Shape())
}

func convolve(op ir.Op, shape []int, attr ir.Attr, x, weights, bias Node) Node {
	if !bias.Present() {
		return apply(op, shape, attr, x, weights)
	}
	if !slices.Equal(bias.Shape(), shape[len(shape)-1:]) {
		x.fail("conv: bias of shape %v does not fit weights of shape %v", bias.Shape(), weights.Shape())
	}
	return apply(op, shape, attr, x, weights, bias)
}
