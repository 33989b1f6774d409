package torch

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// resize runs Resize or its gradient.
func (p *plan) resize(n *ir.Node) handle {
	if resizesByMatrix(n) {
		return p.resizeByMatrix(n)
	}
	in, out := ir.ResizeShapes(n)
	last, suffix := len(in)-1, ""
	if n.Interpolation == ir.Nearest && !slices.EqualFunc(in, out, growsByDoubling) {
		return p.nearest(n, in, out)
	}
	size := atLeastTwo(out[1:last], 1)
	name, args := "nearest", []any{p.image(n.Inputs[0]), size}
	if n.Op == ir.ResizeGrad {
		suffix, args = "_backward", append(args, append([]int{in[0], in[last]}, atLeastTwo(in[1:last], 1)...))
	}
	if !n.Interpolation.Selects() {
		name, args = map[int]string{2: "bilinear", 3: "trilinear"}[len(size)], append(args, n.Interpolation == ir.LinearAligned)
	}
	noScales := make([]any, len(size))
	return p.channelsLast(p.op(fmt.Sprintf("upsample_%s%dd%s", name, len(size), suffix), append(args, noScales...)...), len(in))
}

// resizesByMatrix picks the rarer kinds of resizing, which are one matrix product for each axis.
// So they keep to [ir.ResizeWeights] on every device.
func resizesByMatrix(n *ir.Node) bool {
	if n.Op != ir.Resize && n.Op != ir.ResizeGrad {
		return false
	}
	in, out := ir.ResizeShapes(n)
	common := n.Interpolation <= ir.LinearAligned || n.Interpolation == ir.NearestFloat && slices.EqualFunc(in, out, growsByDoubling)
	return !common || n.Factors != nil
}

// resizeMatrices lists a matrix of [out, in] for each spatial axis.
func resizeMatrices(n *ir.Node) (matrices []float32) {
	in, out := ir.ResizeShapes(n)
	for axis := 1; axis < len(in)-1; axis++ {
		for i := range out[axis] {
			row := make([]float32, in[axis])
			first, weights := ir.ResizeWeights(n, axis, i)
			for k, weight := range weights {
				row[first+k] = float32(weight)
			}
			matrices = append(matrices, row...)
		}
	}
	return matrices
}

func (p *plan) resizeByMatrix(n *ir.Node) handle {
	in, out := ir.ResizeShapes(n)
	t, shape, start := p.value(n.Inputs[0]), slices.Clone(n.Inputs[0].Shape), 0
	for axis := 1; axis < len(in)-1; axis++ {
		matrix := p.reshape(p.op("narrow", p.constants[n], 0, start, out[axis]*in[axis]), out[axis], in[axis])
		if n.Op == ir.ResizeGrad {
			matrix = p.op("transpose.int", matrix, 0, 1)
		}
		t = p.op("matmul", p.to(matrix, typeOf(n)), p.reshape(t, ir.Size(shape[:axis]), shape[axis], -1))
		shape[axis], start = n.Shape[axis], start+out[axis]*in[axis]
	}
	return p.reshape(t, n.Shape...)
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
