package model

import (
	"math"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// rotate applies the rotary embedding of Su et al. (2021) to x of [batch, H, W, heads, width].
// The first half of each head turns with the row, and the second with the column. Within a
// half, each channel of the first quarter is paired with one of the second.
func rotate(x graph.Node) graph.Node {
	const base = 100
	quarter := x.Dim(-1) / 4
	// The second of each pair has the opposite angle, which gives its sine the opposite sign.
	rates := make([]float32, 2*quarter)
	for j := range quarter {
		rates[j] = float32(math.Pow(base, -float64(j)/float64(quarter)))
		rates[quarter+j] = -rates[j]
	}
	table := func(f func(graph.Node) graph.Node) graph.Node {
		half := func(axis int) graph.Node {
			return graph.Broadcast(f(graph.Mul(graph.Iota(x, axis), x.Const(rates, len(rates)))), 1, x.Dim(1), x.Dim(2), 1, len(rates))
		}
		return graph.Concat(-1, half(1), half(2))
	}
	exchanged := graph.Flip(graph.Reshape(graph.Mul(x, table(graph.Sin)), -1, 2, quarter), 1)
	return graph.MulAdd(x, table(graph.Cos), graph.Reshape(exchanged, x.Shape()...))
}

// sinusoids fills a table of [rows × cols, width] with the sines and cosines of the column, then of the row.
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

// fitTable resizes a table of [rows, cols, width] bicubically to the grid of tokens, of [batch, H, W, width].
// Unless the table fits already, it spaces the samples as if each side of the grid were longer by slack.
// The graph makes that choice, so that it holds at every size of an exported model.
func fitTable(table, tokens graph.Node, slack float64) graph.Node {
	side := func(x graph.Node, axis int) graph.Node { return x.Scalar(float64(x.Dim(axis))) }
	fits := graph.Mul(graph.Equal(side(table, 0), side(tokens, 1)), graph.Equal(side(table, 1), side(tokens, 2)))
	for axis := 1; axis <= 2; axis++ {
		i := graph.Reshape(graph.Iota(tokens, axis), -1)
		step := graph.Div(side(table, 0), graph.Where(fits, side(tokens, axis), graph.Shift(side(tokens, axis), slack)))
		table = graph.Permute(cubicRows(table, graph.Shift(graph.Mul(graph.Shift(i, 0.5), step), -0.5)), 1, 0, 2)
	}
	return table
}

// cubicRows reads a table of [rows, cols, width] at fractional rows, with the kernel of Keys (1981)
// as PyTorch has it. The end rows repeat.
func cubicRows(table, rows graph.Node) graph.Node {
	const a = -0.75
	near, far := []float64{a + 2, -a - 3, 0, 1}, []float64{a, -5 * a, 8 * a, -4 * a}
	sum := table.Scalar(0)
	for tap, polynomial := range [][]float64{far, near, near, far} {
		row := graph.Shift(graph.Floor(rows), float64(tap-1))
		distance, weight := graph.Abs(graph.Sub(rows, row)), table.Scalar(0)
		for _, coefficient := range polynomial {
			weight = graph.MulAdd(weight, distance, table.Scalar(coefficient))
		}
		sum = graph.MulAdd(graph.Gather(table, row), graph.Reshape(weight, -1, 1, 1), sum)
	}
	return sum
}
