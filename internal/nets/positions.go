package nets

import (
	"math"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// applyRoPE applies the 2D rotary position embedding (RoPE) of Su et al. (2021) to x of [batch, H, W, heads, width].
// The first half of each head turns with the row, and the second with the column. Within a
// half, each channel of the first quarter is paired with one of the second.
func applyRoPE(x graph.Node) graph.Node {
	const base = 100
	quarter := x.Dim(-1) / 4
	// The second of each pair has the opposite angle, which gives its sine the opposite sign.
	frequencies := make([]float32, 2*quarter)
	for j := range quarter {
		frequencies[j] = float32(math.Pow(base, -float64(j)/float64(quarter)))
		frequencies[quarter+j] = -frequencies[j]
	}
	table := func(f func(graph.Node) graph.Node) graph.Node {
		half := func(axis int) graph.Node {
			return graph.Broadcast(f(graph.Mul(graph.Iota(x, axis), x.Const(frequencies, len(frequencies)))), 1, x.Dim(1), x.Dim(2), 1, len(frequencies))
		}
		return graph.Concat(-1, half(1), half(2))
	}
	exchanged := graph.Flip(graph.Reshape(graph.Mul(x, table(graph.Sin)), -1, 2, quarter), 1)
	return graph.MulAdd(x, table(graph.Cos), graph.Reshape(exchanged, x.Shape()...))
}

// sinusoids is the 2D sine-cosine position embedding: a table of [rows × cols, width]
// with the sines and cosines of the column, then of the row.
func sinusoids(cols, width int) nn.Init {
	return func(_ *rand.Rand, values []float32) {
		quarter := width / 4
		for i := range values {
			token, part, j := i/width, i%width/quarter, i%quarter
			position := [2]int{token % cols, token / cols}[part/2]
			sin, cos := math.Sincos(float64(position) * math.Pow(10000, -float64(j)/float64(quarter)))
			values[i] = float32([2]float64{sin, cos}[part%2])
		}
	}
}
