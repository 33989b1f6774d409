package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// BatchNorm normalises each channel of x by its mean and biased variance over all
// other axes, then applies scale and shift. All but x and y have shape [channels].
// No gradient flows through the mean and variance that it returns.
func BatchNorm(x, scale, shift Node, epsilon float64) (y, mean, variance Node) {
	checkNorm("batch norm", x, scale, shift)
	all := apply(ir.BatchNorm, x.Shape(), ir.Attr{Epsilon: epsilon}, x, scale, shift)
	return pick(all, 0, x.Shape()), pick(all, 1, scale.Shape()), pick(all, 2, scale.Shape())
}

// GroupNorm cuts the channels of x, of [batch, space..., channels], into equal groups. It normalises
// each group of each sample by its mean and biased variance, then applies scale and shift, of [channels].
func GroupNorm(x, scale, shift Node, groups int, epsilon float64) Node {
	checkNorm("group norm", x, scale, shift)
	if groups < 1 || x.Dim(-1)%groups != 0 {
		x.fail("group norm: the channels of shape %v do not make %d equal groups", x.Shape(), groups)
	}
	attr := ir.Attr{Groups: groups, Epsilon: epsilon}
	for axis := 1; axis < x.Rank()-1; axis++ {
		attr.Axes = append(attr.Axes, axis)
	}
	return pick(apply(ir.GroupNorm, x.Shape(), attr, x, scale, shift), 0, x.Shape())
}

// InstanceNorm is [GroupNorm] with one group for each channel. The scale and the shift may each be the zero Node.
func InstanceNorm(x, scale, shift Node, epsilon float64) Node {
	channels := x.Dim(-1)
	orElse := func(param Node, value float32) Node {
		if param.Present() {
			return param
		}
		return x.Const(slices.Repeat([]float32{value}, channels), channels)
	}
	return GroupNorm(x, orElse(scale, 1), orElse(shift, 0), channels, epsilon)
}

// LayerNorm normalises x, of [batch, ..., channels], along its last axis alone, then applies
// scale and shift, of [channels].
func LayerNorm(x, scale, shift Node, epsilon float64) Node {
	checkNorm("layer norm", x, scale, shift)
	return pick(apply(ir.GroupNorm, x.Shape(), ir.Attr{Groups: 1, Epsilon: epsilon}, x, scale, shift), 0, x.Shape())
}

func checkNorm(what string, x Node, params ...Node) {
	for _, p := range params {
		if x.Rank() < 2 || !slices.Equal(p.Shape(), []int{x.Dim(-1)}) {
			x.fail("%s: input of shape %v does not fit parameters of shape %v", what, x.Shape(), p.Shape())
		}
	}
}

func groupNormGradient(n *ir.Node, i int, dy Node) Node {
	shape := ir.GroupShape(n)
	mean, invStd := pick(wrap(n), 1, shape), pick(wrap(n), 2, shape)
	all := apply(ir.GroupNormGrad, n.Shape, n.Attr, dy, wrap(n.Inputs[0]), wrap(n.Inputs[1]), mean, invStd)
	return pick(all, i, n.Inputs[i].Shape)
}
