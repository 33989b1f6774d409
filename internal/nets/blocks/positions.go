package blocks

import (
	"github.com/stipple-ml/stipple/graph"
)

// InterpolatePositions resizes a position embedding of [rows, cols, width] bicubically to the grid of tokens,
// of [batch, H, W, width]. Unless the table fits already, it spaces the samples as if each side of the grid were
// longer by offset, DINO's interpolate_offset. The graph makes that choice, so that it holds at every size of an exported model.
func InterpolatePositions(table, tokens graph.Node, offset float64) graph.Node {
	side := func(x graph.Node, axis int) graph.Node { return x.Scalar(float64(x.Dim(axis))) }
	fits := graph.Mul(graph.Equal(side(table, 0), side(tokens, 1)), graph.Equal(side(table, 1), side(tokens, 2)))
	for axis := 1; axis <= 2; axis++ {
		i := graph.Reshape(graph.Iota(tokens, axis), -1)
		step := graph.Div(side(table, 0), graph.Where(fits, side(tokens, axis), graph.Shift(side(tokens, axis), offset)))
		table = graph.Permute(cubicRows(table, graph.Shift(graph.Mul(graph.Shift(i, 0.5), step), -0.5)), 1, 0, 2)
	}
	return table
}

// cubicRows reads a table of [rows, cols, width] at fractional rows, with the kernel of Keys (1981)
// as PyTorch has it. The end rows are replicated.
func cubicRows(table, rows graph.Node) graph.Node {
	const a = -0.75
	near, far := []float64{a + 2, -a - 3, 0, 1}, []float64{a, -5 * a, 8 * a, -4 * a}
	sum := table.Scalar(0)
	for tap, polynomial := range [][]float64{far, near, near, far} {
		row := graph.Shift(graph.Floor(rows), float64(tap-1))
		distance := graph.Abs(graph.Sub(rows, row))
		weight := table.Scalar(0)
		for _, coefficient := range polynomial {
			weight = graph.MulAdd(weight, distance, table.Scalar(coefficient))
		}
		sum = graph.MulAdd(graph.Gather(table, row), graph.Reshape(weight, -1, 1, 1), sum)
	}
	return sum
}
