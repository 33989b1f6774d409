package conformance

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

func matMul(n *ir.Node, y []float64, x [][]float64) {
	rows, cols, b := n.Shape[len(n.Shape)-2], n.Shape[len(n.Shape)-1], n.Inputs[1].Shape
	depth := ir.Size(b[len(b)-2:]) / cols
	for i := range y {
		item, row, col := i/(rows*cols), i/cols%rows, i%cols
		a, b := x[0][item*rows*depth:], x[1][item*depth*cols%len(x[1]):]
		for k := range depth {
			left, right := row*depth+k, k*cols+col
			if n.TransposeA {
				left = k*rows + row
			}
			if n.TransposeB {
				right = col*depth + k
			}
			y[i] += a[left] * b[right]
		}
		if len(x) > 2 {
			y[i] += x[2][col]
		}
	}
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func addScaled(to, x []float64, factor float64) {
	for i := range to {
		to[i] += factor * x[i]
	}
}

// attention gives the results of Attention or its gradient. It has no use for the log-sum-exp.
func attention(n *ir.Node, x [][]float64) [][]float64 {
	q, k, v, scale := x[0], x[1], x[2], n.Scale
	shape := n.Inputs[0].Shape
	batch, heads, width := shape[0], shape[len(shape)-2], shape[len(shape)-1]
	queries, keys, out := len(q)/(batch*heads*width), len(k)/(batch*heads*width), len(v)*width/len(k)
	y, dq, dk, dv := make([]float64, len(q)/width*out), make([]float64, len(q)), make([]float64, len(k)), make([]float64, len(v))
	each([]int{batch, queries, heads}, func(i int, at []int) {
		query := func(x []float64, width int) []float64 { return x[i*width:][:width] }
		key := func(x []float64, j, width int) []float64 { return x[((at[0]*keys+j)*heads+at[2])*width:][:width] }
		weights := make([]float64, keys)
		for j := range weights {
			weights[j] = scale * dot(query(q, width), key(k, j, width))
		}
		largest, total := slices.Max(weights), 0.0
		for j := range weights {
			weights[j] = math.Exp(weights[j] - largest)
			total += weights[j]
		}
		for j, weight := range weights {
			addScaled(query(y, out), key(v, j, out), weight/total)
			if n.Op == ir.AttentionGrad {
				dy := query(x[5], out)
				slope := scale * weight / total * (dot(dy, key(v, j, out)) - dot(dy, query(x[3], out)))
				addScaled(query(dq, width), key(k, j, width), slope)
				addScaled(key(dk, j, width), query(q, width), slope)
				addScaled(key(dv, j, out), dy, weight/total)
			}
		}
	})
	if n.Op == ir.Attention {
		return [][]float64{y, nil}
	}
	return [][]float64{dq, dk, dv}
}
