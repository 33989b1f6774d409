package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Iota is arange: 0, 1, 2, ... along one axis of x, with size 1 along its other axes.
// It does not depend on the values of x.
func Iota(x Node, axis int) Node {
	axis = x.axis(axis)
	shape := slices.Repeat([]int{1}, x.Rank())
	shape[axis] = x.Dim(axis)
	return x.Const(arange(x.Dim(axis)), shape...)
}

func arange(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}
	return values
}

// Gather is an embedding lookup in a table of [rows, rest...], giving [shape of indices..., rest...].
// An index is rounded down and clamped to the table, and NaN counts as 0. No gradient flows to it.
func Gather(table, indices Node) Node {
	table.axis(0)
	return apply(ir.Gather, append(indices.Shape(), table.Shape()[1:]...), ir.Attr{}, table, StopGradient(indices))
}

// ScatterAdd is the transpose of [Gather]: it adds values of [shape of indices..., rest...]
// to the rows that their indices name, among zeros of [rows, rest...].
func ScatterAdd(values, indices Node, rows int) Node {
	if values.Rank() < indices.Rank() || !slices.Equal(values.Shape()[:indices.Rank()], indices.Shape()) {
		values.fail("scatter: values of shape %v do not fit indices of shape %v", values.Shape(), indices.Shape())
	}
	return apply(ir.ScatterAdd, append([]int{rows}, values.Shape()[indices.Rank():]...), ir.Attr{}, values, StopGradient(indices))
}
