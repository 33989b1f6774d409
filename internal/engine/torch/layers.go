package torch

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// libtorch's images are [batch, channels, space...] with any strides, so channels-last is a
// permuted view. One spatial axis becomes two, since that is where its fast kernels are.

func (p *plan) channelsFirst(t handle, rank int) handle {
	if rank == 3 {
		t, rank = p.op("unsqueeze", t, 1), 4
	}
	return p.op("permute", t, append([]int{0, rank - 1}, []int{1, 2, 3}[:rank-2]...))
}

func (p *plan) channelsLast(t handle, rank int) handle {
	t = p.op("permute", t, append([]int{0, 2, 3, 4}[:max(rank, 4)-1], 1))
	if rank == 3 {
		return p.op("squeeze.dim", t, 1)
	}
	return t
}

func (p *plan) image(n *ir.Node) handle { return p.channelsFirst(p.value(n), len(n.Shape)) }

func atLeastTwo(axes []int, fill int) []int {
	if len(axes) == 1 {
		return []int{fill, axes[0]}
	}
	return axes
}

func planar(w ir.Window) ir.Window {
	return ir.Window{Size: atLeastTwo(w.Size, 1), Stride: atLeastTwo(w.Stride, 1), Pad: atLeastTwo(w.Pad, 0), Dilation: atLeastTwo(w.Dilation, 1)}
}

func (p *plan) conv(n *ir.Node) handle {
	x, weights, transposed := n.Inputs[0], p.value(n.Inputs[1]), n.Op == ir.ConvGradInput
	if len(n.Shape) == 3 {
		weights = p.op("unsqueeze", weights, 2)
	}
	var bias any
	if len(n.Inputs) > 2 {
		bias = some{p.value(n.Inputs[2])}
	}
	w := n.Window
	unreached := make([]int, len(w.Size)) // by any window, at the end of each axis
	for i := 0; transposed && i < len(unreached); i++ {
		unreached[i] = n.Shape[i+1] - ((x.Shape[i+1]-1)*w.Stride[i] - 2*w.Pad[i] + w.Dilation[i]*(w.Size[i]-1) + 1)
	}
	w = planar(w)
	y := p.op("convolution", p.image(x), weights, bias, w.Stride, w.Pad, w.Dilation, transposed, atLeastTwo(unreached, 0), 1)
	return p.channelsLast(y, len(n.Shape))
}

func (p *plan) convGradWeight(n *ir.Node) handle {
	w := planar(n.Window)
	shapeOnly := p.channelsFirst(p.empty(typeOf(n), slices.Concat(n.Shape[:1], w.Size, n.Shape[1:2])...), len(w.Size)+2)
	gradient := p.ops(3, "convolution_backward", p.image(n.Inputs[1]), p.image(n.Inputs[0]), shapeOnly, nil,
		w.Stride, w.Pad, w.Dilation, false, make([]int, len(w.Size)), 1, []bool{false, true, false})[1]
	return p.reshape(gradient, n.Shape...)
}

func (p *plan) maxPool(n *ir.Node) []handle {
	w := planar(n.Window)
	results := p.ops(2, fmt.Sprintf("max_pool%dd_with_indices", len(w.Size)), p.image(n.Inputs[0]), w.Size, w.Stride, w.Pad, w.Dilation, false)
	return []handle{p.channelsLast(results[0], len(n.Shape)), results[1]}
}

func (p *plan) unpool(n *ir.Node) handle {
	w, shapeOnly := planar(n.Window), p.channelsFirst(p.empty(typeOf(n), n.Shape...), len(n.Shape))
	y := p.op(fmt.Sprintf("max_pool%dd_with_indices_backward", len(w.Size)), p.image(n.Inputs[0]), shapeOnly,
		w.Size, w.Stride, w.Pad, w.Dilation, false, p.value(n.Inputs[1]))
	return p.channelsLast(y, len(n.Shape))
}

// repool relies on libtorch's places being the numbers of pixels within a sample.
func (p *plan) repool(n *ir.Node) handle {
	flat := func(t handle) handle { return p.reshape(t, n.Shape[0], -1, n.Shape[len(n.Shape)-1]) }
	places := p.channelsLast(p.value(n.Inputs[1]), len(n.Shape))
	return p.reshape(p.op("gather", flat(p.value(n.Inputs[0])), 1, flat(places), false), n.Shape...)
}

// rows is [pixels, channels], for which batch norm takes its channels-last kernels.
func (p *plan) rows(n *ir.Node) handle {
	return p.contiguous(p.reshape(p.value(n), -1, n.Shape[len(n.Shape)-1]))
}

// batchNorm takes the two halves of the fused operation apart, because only that gives the variance.
func (p *plan) batchNorm(n *ir.Node) []handle {
	x, channels := p.rows(n.Inputs[0]), n.Inputs[1].Shape[0]
	// The running averages are thrown away, but make the statistics float32.
	moments := p.ops(2, "batch_norm_update_stats", x, some{p.empty(float32Type, channels)}, some{p.empty(float32Type, channels)}, 0.0)
	if p.device.roughMeans && n.Type == ir.Float32 {
		moments[0] = p.op("mean.dim", x, some{[]int{0}}, false, nil)
	}
	y := p.ops(3, "native_batch_norm", x, some{p.vector(n.Inputs[1])}, some{p.vector(n.Inputs[2])},
		some{moments[0]}, some{moments[1]}, false, 0.0, n.Epsilon)[0]
	return []handle{p.reshape(y, n.Shape...), moments[0], moments[1]}
}

func (p *plan) vector(n *ir.Node) handle { return p.contiguous(p.value(n)) }

func (p *plan) batchNormGrad(n *ir.Node) []handle {
	inverse := p.op("rsqrt", p.addScaled(p.value(n.Inputs[4]), p.scalar(n.Epsilon, float32Type), 1))
	results := p.ops(3, "native_batch_norm_backward", p.rows(n.Inputs[0]), p.rows(n.Inputs[1]), some{p.vector(n.Inputs[2])}, nil, nil,
		some{p.vector(n.Inputs[3])}, some{inverse}, true, n.Epsilon, []bool{true, true, true})
	return []handle{p.reshape(results[0], n.Shape...), results[1], results[2]}
}

// adamW is one fused call for all its parameters. It works in place on a variable that
// nothing else reads and that the program replaces, and on a copy of anything else.
func (p *plan) adamW(n *ir.Node) (results []handle) {
	var lists [4][]handle // parameters, gradients, means and squares
	for i, x := range n.Inputs[ir.AdamWScalars:] {
		t := p.value(x)
		if i%4 == 1 {
			lists[1] = append(lists[1], p.contiguous(t))
			continue
		}
		if x.Op != ir.Var || p.users[x.ID] > 1 || !p.replaced[x.Name] {
			t = p.clone(t)
		}
		lists[i%4], results = append(lists[i%4], t), append(results, t)
	}
	skip := p.to(p.op("eq.Tensor", p.value(n.Inputs[0]), p.scalar(0, float32Type)), float32Type)
	steps := slices.Repeat([]handle{p.value(n.Inputs[2])}, len(lists[0]))
	p.ops(0, "_fused_adamw_.tensor_lr", lists[0], lists[1], lists[2], lists[3], []handle{}, steps, p.value(n.Inputs[1]),
		n.Numbers[0], n.Numbers[1], n.Numbers[3], n.Numbers[2], false, false, nil, some{skip})
	return results
}
