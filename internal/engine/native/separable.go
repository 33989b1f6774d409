package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Resizing, average pooling, reflection padding and flipping are all separable linear filters: each position
// along an axis is a fixed weighted sum of the input's. Their gradients are the transposed filters.

// A filterTaps makes one position along an axis from some of the input's.
type filterTaps struct {
	offsets []int
	weights []float32
	run     int // positions from this one on that are alike, each a stride further
}

// separable goes one axis at a time. The innermost axis has the shortest runs, so it
// goes while the others are small.
func (c *compiler) separable(n *ir.Node) view {
	x, axes := c.dense(n.Inputs[0]), slices.Clone(n.Axes)
	if n.Op != ir.Flip {
		axes = []int{1, 2, 3}[:len(n.Shape)-2]
	}
	if ir.Size(n.Shape) > ir.Size(x.shape) {
		slices.Reverse(axes)
	}
	for _, axis := range axes {
		if resizes := n.Op == ir.Resize || n.Op == ir.ResizeGrad; !resizes || ir.Resizes(n, axis) {
			x = c.filterAxis(x, axis, filters(n, axis, ir.Size(x.shape[axis+1:])))
		}
	}
	return x
}

// filters describes each position along an axis of n, whose input has the given stride there.
func filters(n *ir.Node, axis, stride int) []filterTaps {
	all := make([]filterTaps, n.Shape[axis])
	in, out := n.Inputs[0].Shape[axis], n.Shape[axis]
	transposed := n.Op == ir.ResizeGrad || n.Op == ir.AvgPoolGrad || n.Op == ir.ReflectGrad
	if transposed {
		in, out = out, in
	}
	for i := range out {
		first, weights := sources(n, axis, i, in, out)
		for k, weight := range weights {
			source, target := first+k, i
			if transposed {
				source, target = target, source
			}
			if weight != 0 {
				m := &all[target]
				m.offsets, m.weights = append(m.offsets, source*stride), append(m.weights, float32(weight))
			}
		}
	}
	var next filterTaps
	for i, m := range slices.Backward(all) {
		all[i].run = 1
		if slices.Equal(m.weights, next.weights) && slices.EqualFunc(m.offsets, next.offsets, func(a, b int) bool { return a+stride == b }) {
			all[i].run += next.run
		}
		next = all[i]
	}
	return all
}

// sources gives the weights of the input's positions, from first on, in position i of the forward operation.
func sources(n *ir.Node, axis, i, in, out int) (first int, weights []float64) {
	switch n.Op {
	case ir.Flip:
		return in - 1 - i, []float64{1}
	case ir.Reflect, ir.ReflectGrad:
		i -= (out - in) / 2
		return min(max(i, -i), 2*(in-1)-i), []float64{1}
	case ir.AvgPool, ir.AvgPoolGrad:
		size, begin := n.Window.Size[axis-1], i*n.Window.Stride[axis-1]-n.Window.Pad[axis-1]
		inside := min(begin+size, in) - max(begin, 0)
		size = min(size, in+n.Window.Pad[axis-1]-begin) // in ceil mode, it may hang over the padding
		if n.ExcludePadding {
			size = inside
		}
		return max(begin, 0), slices.Repeat([]float64{1 / float64(size)}, inside)
	}
	return ir.ResizeWeights(n, axis, i)
}

func (c *compiler) filterAxis(x view, axis int, filters []filterTaps) view {
	shape := slices.Clone(x.shape)
	shape[axis] = len(filters)
	y, inner, total := c.allocate(shape...), ir.Size(shape[axis+1:]), ir.Size(shape[:axis+1])
	size := ceilDiv(c.floatsPerTask(total*roundUp(inner, lineFloats)), roundUp(inner, lineFloats))
	c.emit(&step{tasks: ceilDiv(total, size), run: func(w *worker, task int) {
		rows, src, dst := blockOf(task, size, total), x.data(), y.data()
		outer, i := rows.begin/len(filters), rows.begin%len(filters)
		for row := rows.begin; row < rows.end(); {
			m := &filters[i]
			run := min(m.run, rows.end()-row)
			w.WeightedSum(dst[row*inner:][:run*inner], src[outer*x.shape[axis]*inner:], m.offsets, m.weights)
			row, i = row+run, i+run
			if i == len(filters) {
				outer, i = outer+1, 0
			}
		}
	}}, []view{y}, x)
	return y
}
