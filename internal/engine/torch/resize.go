package torch

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// resize runs Resize or its gradient.
func (p *plan) resize(n *ir.Node) handle {
	in, out, suffix := n.Inputs[0].Shape, n.Shape, ""
	if n.Op == ir.ResizeGrad {
		in, out, suffix = out, in, "_backward"
	}
	last := len(in) - 1
	if n.Interpolation == ir.Nearest && !slices.EqualFunc(in, out, growsByDoubling) {
		return p.nearest(n, in, out)
	}
	size := atLeastTwo(out[1:last], 1)
	name, args := "nearest", []any{p.image(n.Inputs[0]), size}
	if n.Op == ir.ResizeGrad {
		args = append(args, append([]int{in[0], in[last]}, atLeastTwo(in[1:last], 1)...))
	}
	if n.Interpolation != ir.Nearest {
		name, args = map[int]string{2: "bilinear", 3: "trilinear"}[len(size)], append(args, n.Interpolation == ir.LinearAligned)
	}
	noScales := make([]any, len(size))
	return p.channelsLast(p.op(fmt.Sprintf("upsample_%s%dd%s", name, len(size), suffix), append(args, noScales...)...), len(in))
}

func growsByDoubling(in, out int) bool { return out%in == 0 && bits.OnesCount(uint(out/in)) == 1 }

// nearest indexes by itself. libtorch rounds in/out to a float, and at some sizes takes the pixel before.
func (p *plan) nearest(n *ir.Node, in, out []int) handle {
	t, shape := p.value(n.Inputs[0]), slices.Clone(n.Inputs[0].Shape)
	for axis := range in {
		if in[axis] == out[axis] {
			continue
		}
		scaled := p.op("mul.Tensor", p.to(p.arange(out[axis]), int64Type), p.scalar(float64(in[axis]), int64Type))
		sources := p.op("floor_divide", scaled, p.scalar(float64(out[axis]), int64Type))
		if n.Op == ir.Resize {
			t = p.op("index_select", t, axis, sources)
			continue
		}
		sources = p.op("expand", p.along(sources, axis, len(in)), shape, false)
		shape[axis] = in[axis]
		t = p.op("scatter_add_", p.zeros(typeOf(n), shape...), axis, sources, t)
	}
	return t
}

// arange is 0, 1, ..., n-1 as float64. libtorch's own takes Scalars.
func (p *plan) arange(n int) handle {
	one := p.scalar(1, float64Type)
	return p.addScaled(p.op("cumsum", p.op("expand", one, []int{n}, false), 0, nil), one, -1)
}

// along shapes a vector to broadcast along one axis of an array.
func (p *plan) along(vector handle, axis, rank int) handle {
	return p.reshape(vector, append([]int{-1}, slices.Repeat([]int{1}, rank-axis-1)...)...)
}
