package conformance

import "github.com/stipple-ml/stipple/internal/ir"

// resize treats Resize and its gradient as one sum of x·weight·y, in which result is the missing factor.
func resize(n *ir.Node, result, input []float64) {
	in, out := n.Inputs[0].Shape, n.Shape
	if n.Op == ir.ResizeGrad {
		in, out = out, in
	}
	corners, from := []int{2, 2, 2}[:len(in)-2], make([]int, len(in))
	each(out, func(i int, at []int) {
		each(corners, func(_ int, corner []int) {
			weight := 1.0
			copy(from, at)
			for k, side := range corner {
				first, fraction := ir.Source(n.Index, at[k+1], in[k+1], out[k+1])
				from[k+1], weight = first+side, weight*choose(side == 0, 1-fraction, fraction)
			}
			if j := index(in, from); weight != 0 && n.Op == ir.Resize {
				result[i] += weight * input[j]
			} else if weight != 0 {
				result[j] += weight * input[i]
			}
		})
	})
}
