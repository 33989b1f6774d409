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
	w.Size, w.Stride, w.Pad, w.Dilation = atLeastTwo(w.Size, 1), atLeastTwo(w.Stride, 1), atLeastTwo(w.Pad, 0), atLeastTwo(w.Dilation, 1)
	return w
}

func (p *plan) conv(n *ir.Node) handle {
	x, weights, transposed := n.Inputs[0], p.value(n.Inputs[1]), n.Op == ir.ConvGradInput
	if n.ChannelsLast {
		weights = p.image(n.Inputs[1])
	} else if len(n.Shape) == 3 {
		weights = p.op("unsqueeze", weights, 2)
	}
	var bias any
	if len(n.Inputs) > 2 {
		bias = optional{p.value(n.Inputs[2])}
	}
	w := n.Window
	outputPadding := make([]int, len(w.Size)) // what no window reaches, at the end of each axis
	for i := 0; transposed && i < len(outputPadding); i++ {
		outputPadding[i] = n.Shape[i+1] - ((x.Shape[i+1]-1)*w.Stride[i] - 2*w.Pad[i] + w.Dilation[i]*(w.Size[i]-1) + 1)
	}
	w = planar(w)
	y := p.op("convolution", p.image(x), weights, bias, w.Stride, w.Pad, w.Dilation, transposed, atLeastTwo(outputPadding, 0), n.Groups)
	return p.channelsLast(y, len(n.Shape))
}

func (p *plan) convGradWeight(n *ir.Node) handle {
	w := planar(n.Window)
	shape := n.Shape
	if !n.ChannelsLast {
		shape = slices.Concat(shape[:1], shape[2:], shape[1:2])
	}
	shapeOnly := p.channelsFirst(p.empty(typeOf(n), shape...), len(shape))
	gradient := p.ops(3, "convolution_backward", p.image(n.Inputs[1]), p.image(n.Inputs[0]), shapeOnly, nil,
		w.Stride, w.Pad, w.Dilation, false, make([]int, len(w.Size)), n.Groups, []bool{false, true, false})[1]
	if n.ChannelsLast {
		return p.channelsLast(gradient, len(shape))
	}
	return p.reshape(gradient, n.Shape...)
}

func (p *plan) maxPool(n *ir.Node) []handle {
	w := planar(n.Window)
	results := p.ops(2, fmt.Sprintf("max_pool%dd_with_indices", len(w.Size)), p.image(n.Inputs[0]), w.Size, w.Stride, w.Pad, w.Dilation, w.Ceil)
	return []handle{p.channelsLast(results[0], len(n.Shape)), results[1]}
}

func (p *plan) unpool(n *ir.Node) handle {
	w, shapeOnly := planar(n.Window), p.channelsFirst(p.empty(typeOf(n), n.Shape...), len(n.Shape))
	y := p.op(fmt.Sprintf("max_pool%dd_with_indices_backward", len(w.Size)), p.image(n.Inputs[0]), shapeOnly,
		w.Size, w.Stride, w.Pad, w.Dilation, w.Ceil, p.value(n.Inputs[1]))
	return p.channelsLast(y, len(n.Shape))
}

// unpoolGrad relies on libtorch's indices being the numbers of pixels within a sample.
func (p *plan) unpoolGrad(n *ir.Node) handle {
	flat := func(t handle) handle { return p.reshape(t, n.Shape[0], -1, n.Shape[len(n.Shape)-1]) }
	indices := p.channelsLast(p.value(n.Inputs[1]), len(n.Shape))
	return p.reshape(p.op("gather", flat(p.value(n.Inputs[0])), 1, flat(indices), false), n.Shape...)
}

// avgPool runs AvgPool or its gradient. It goes one axis at a time, because libtorch's
// pooling of volumes refuses one that is thinner than the window.
func (p *plan) avgPool(n *ir.Node) handle {
	t, shape, w := p.value(n.Inputs[0]), slices.Clone(n.Inputs[0].Shape), n.Window
	for i := range w.Size {
		axis := i + 1
		outer, inner := ir.Size(shape[:axis]), ir.Size(shape[axis+1:])
		name, args := "avg_pool2d", []any{p.channelsFirst(p.reshape(t, outer, shape[axis], inner), 3)}
		shape[axis] = n.Shape[axis]
		if n.Op == ir.AvgPoolGrad {
			// In some versions, CUDA's kernel for channels-last operands leaves the padding out (pytorch#188344).
			name, args = name+"_backward", []any{p.contiguous(args[0].(handle)), p.empty(typeOf(n), outer, inner, 1, shape[axis])}
		}
		args = append(args, []int{1, w.Size[i]}, []int{1, w.Stride[i]}, []int{0, w.Pad[i]}, w.Ceil, !n.ExcludePadding, nil)
		t = p.channelsLast(p.op(name, args...), 3)
	}
	return p.reshape(t, n.Shape...)
}

// reflect runs Reflect or its gradient.
func (p *plan) reflect(n *ir.Node) handle {
	x, rank := n.Inputs[0], len(n.Shape)
	pads := make([]int, 2*max(rank-2, 2)) // from the last axis back
	for i := range 2 * (rank - 2) {
		pads[i] = max(n.Shape[1]-x.Shape[1], x.Shape[1]-n.Shape[1]) / 2
	}
	name := fmt.Sprintf("reflection_pad%dd", len(pads)/2)
	if n.Op == ir.Reflect {
		return p.channelsLast(p.op(name, p.image(x), pads), rank)
	}
	return p.channelsLast(p.op(name+"_backward", p.image(x), p.channelsFirst(p.empty(typeOf(n), n.Shape...), rank), pads), rank)
}

// adamW is one fused call for all its parameters. It works in place on a variable that
// nothing else reads and that the program replaces, and on a copy of anything else.
func (p *plan) adamW(n *ir.Node) (results []handle) {
	var lists [4][]handle // parameters, gradients, exp_avg and exp_avg_sq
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
		n.Adam.Beta1, n.Adam.Beta2, n.Adam.WeightDecay, n.Adam.Epsilon, false, false, nil, optional{skip})
	return results
}
