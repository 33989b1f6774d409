package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A mixture makes one position along an axis from some of the input's.
type mixture struct {
	offsets []int
	weights []float32
}

// resize runs Resize or its gradient, one axis at a time. The innermost axis has the
// shortest runs, so it goes while the others are small.
func (c *compiler) resize(n *ir.Node) view {
	x := c.dense(n.Inputs[0])
	axes := []int{1, 2, 3}[:len(n.Shape)-2]
	if ir.Size(n.Shape) > ir.Size(x.shape) {
		slices.Reverse(axes)
	}
	for _, axis := range axes {
		if x.shape[axis] != n.Shape[axis] {
			x = c.mix(x, axis, mixtures(n, x.shape[axis], n.Shape[axis], ir.Size(x.shape[axis+1:])))
		}
	}
	return x
}

// mixtures describes each of the to positions of an axis that had from, stride floats apart.
func mixtures(n *ir.Node, from, to, stride int) []mixture {
	all := make([]mixture, to)
	add := func(source, target int, weight float64) {
		if n.Op == ir.ResizeGrad {
			source, target = target, source
		}
		if weight != 0 {
			m := &all[target]
			m.offsets, m.weights = append(m.offsets, source*stride), append(m.weights, float32(weight))
		}
	}
	in, out := from, to
	if n.Op == ir.ResizeGrad {
		in, out = to, from
	}
	for i := range out {
		first, fraction := ir.Source(n.Index, i, in, out)
		add(first, i, 1-fraction)
		add(first+1, i, fraction)
	}
	return all
}

func (c *compiler) mix(x view, axis int, mixtures []mixture) view {
	shape := slices.Clone(x.shape)
	shape[axis] = len(mixtures)
	y, inner, total := c.allocate(shape...), ir.Size(shape[axis+1:]), ir.Size(shape[:axis+1])
	size := ceilDiv(chunkFloats*chunksPerTask, roundUp(inner, lineFloats))
	c.emit(&step{tasks: ceilDiv(total, size), run: func(w *worker, task int) {
		rows, src, dst := blockOf(task, size, total), x.data(), y.data()
		outer, i := rows.begin/len(mixtures), rows.begin%len(mixtures)
		for row := rows.begin; row < rows.end(); row++ {
			w.Blend(dst[row*inner:][:inner], src[outer*x.shape[axis]*inner:], mixtures[i].offsets, mixtures[i].weights)
			if i++; i == len(mixtures) {
				outer, i = outer+1, 0
			}
		}
	}}, []view{y}, x)
	return y
}
