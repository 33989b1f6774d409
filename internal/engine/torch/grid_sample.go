package torch

import "github.com/stipple-ml/stipple/internal/ir"

// sample runs Sample or either gradient, as grid_sample, whose positions go from -1 to 1.
func (p *plan) sample(n *ir.Node) handle {
	const bilinear, border, alignCorners = 0, 1, true
	shape := n.Inputs[0].Shape
	if n.Op == ir.SampleGradImage {
		shape = n.Shape
	}
	half := func(size int) handle { return p.scalar(float64(max(size-1, 1))/2, float32Type) }
	halves := p.op("stack", []handle{half(shape[2]), half(shape[1])}, 0)
	finite := p.op("nan_to_num", p.value(n.Inputs[1]), optional{0.0}, optional{0x1p30}, optional{0.0})
	grid := p.addScaled(p.op("div.Tensor", finite, halves), p.scalar(1, float32Type), -1)
	gradients := func(dy *ir.Node, image handle, wanted ...bool) []handle {
		return p.ops(2, "grid_sampler_2d_backward", p.image(dy), image, grid, bilinear, border, alignCorners, wanted)
	}
	switch n.Op {
	case ir.SampleGradImage:
		return p.channelsLast(gradients(n.Inputs[0], p.channelsFirst(p.empty(float32Type, shape...), 4), true, false)[0], 4)
	case ir.SampleGradPositions:
		return p.op("div.Tensor", gradients(n.Inputs[2], p.image(n.Inputs[0]), false, true)[1], halves)
	}
	return p.channelsLast(p.op("grid_sampler_2d", p.image(n.Inputs[0]), grid, bilinear, border, alignCorners), 4)
}
