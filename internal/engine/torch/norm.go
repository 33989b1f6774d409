package torch

import "github.com/stipple-ml/stipple/internal/ir"

// rows is [pixels, channels], for which batch norm takes its channels-last kernels.
func (p *plan) rows(n *ir.Node) handle {
	return p.contiguous(p.reshape(p.value(n), -1, n.Shape[len(n.Shape)-1]))
}

// batchNorm takes the two halves of the fused operation apart, because only that gives the variance.
func (p *plan) batchNorm(n *ir.Node) []handle {
	x, channels := p.rows(n.Inputs[0]), n.Inputs[1].Shape[0]
	// The running statistics are thrown away, but make the statistics float32.
	moments := p.ops(2, "batch_norm_update_stats", x, optional{p.empty(float32Type, channels)}, optional{p.empty(float32Type, channels)}, 0.0)
	if p.gpu == nil && n.Type == ir.Float32 { // where it adds the pixels one by one, and loses digits that the gradient needs
		moments[0] = p.op("mean.dim", x, optional{[]int{0}}, false, nil)
	}
	y := p.ops(3, "native_batch_norm", x, optional{p.vector(n.Inputs[1])}, optional{p.vector(n.Inputs[2])},
		optional{moments[0]}, optional{moments[1]}, false, 0.0, n.Epsilon)[0]
	return []handle{p.reshape(y, n.Shape...), moments[0], moments[1]}
}

func (p *plan) vector(n *ir.Node) handle { return p.contiguous(p.value(n)) }

func (p *plan) batchNormGrad(n *ir.Node) []handle {
	invStd := p.op("rsqrt", p.addScaled(p.value(n.Inputs[4]), p.scalar(n.Epsilon, float32Type), 1))
	results := p.ops(3, "native_batch_norm_backward", p.rows(n.Inputs[0]), p.rows(n.Inputs[1]), optional{p.vector(n.Inputs[2])}, nil, nil,
		optional{p.vector(n.Inputs[3])}, optional{invStd}, true, n.Epsilon, []bool{true, true, true})
	return []handle{p.reshape(results[0], n.Shape...), results[1], results[2]}
}

// groupNorm serves layer norm too.
func (p *plan) groupNorm(n *ir.Node) []handle {
	x, scale, shift := n.Inputs[0], optional{p.vector(n.Inputs[1])}, optional{p.vector(n.Inputs[2])}
	if isLayerNorm(n) {
		return p.ops(3, "native_layer_norm", p.value(x), n.Inputs[1].Shape, scale, shift, n.Epsilon)
	}
	batch, channels, pixels := groupSizes(n)
	results, shape := p.ops(3, "native_group_norm", p.grouped(x), scale, shift, batch, channels, pixels, n.Groups, n.Epsilon), ir.GroupShape(n)
	return []handle{p.ungrouped(results[0], n), p.reshape(results[1], shape...), p.reshape(results[2], shape...)}
}

func (p *plan) groupNormGrad(n *ir.Node) []handle {
	dy, x, scale, all := n.Inputs[0], n.Inputs[1], optional{p.vector(n.Inputs[2])}, []bool{true, true, true}
	mean, invStd := p.value(n.Inputs[3]), p.value(n.Inputs[4])
	if isLayerNorm(n) { // which reads only the shape of the bias
		return p.ops(3, "native_layer_norm_backward", p.value(dy), p.value(x), n.Inputs[2].Shape, mean, invStd, scale, scale, all)
	}
	batch, channels, pixels := groupSizes(n)
	results := p.ops(3, "native_group_norm_backward", p.grouped(dy), p.grouped(x), p.reshape(mean, batch, -1), p.reshape(invStd, batch, -1),
		scale, batch, channels, pixels, n.Groups, all)
	return []handle{p.ungrouped(results[0], n), results[1], results[2]}
}

func isLayerNorm(n *ir.Node) bool { return len(n.Axes) == 0 && n.Groups == 1 }

func groupSizes(n *ir.Node) (batch, channels, pixels int) {
	last := len(n.Shape) - 1
	return n.Shape[0], n.Shape[last], ir.Size(n.Shape[1:last])
}

// grouped is a dense [batch, channels, pixels], the layout that group norm takes on every device.
func (p *plan) grouped(n *ir.Node) handle {
	batch, channels, pixels := groupSizes(n)
	return p.contiguous(p.op("transpose.int", p.reshape(p.value(n), batch, pixels, channels), 1, 2))
}

func (p *plan) ungrouped(t handle, n *ir.Node) handle {
	return p.reshape(p.contiguous(p.op("transpose.int", t, 1, 2)), n.Shape...)
}
