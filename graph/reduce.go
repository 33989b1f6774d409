package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Sum adds along the given axes, which stay with size 1.
// With no axes it adds everything into a scalar.
func Sum(x Node, axes ...int) Node { return reduce(ir.Sum, x, axes) }

// Mean is [Sum] divided by the number of elements added.
func Mean(x Node, axes ...int) Node {
	sum := Sum(x, axes...)
	return Scale(sum, float64(sum.Size())/float64(x.Size()))
}

// ReduceMax is the largest value, with axes as in [Sum]. Ties share the gradient equally.
func ReduceMax(x Node, axes ...int) Node { return reduce(ir.ReduceMax, x, axes) }

// ReduceMin is the smallest value, as [ReduceMax] is the largest.
func ReduceMin(x Node, axes ...int) Node { return Neg(ReduceMax(Neg(x), axes...)) }

func reduce(op ir.Op, x Node, axes []int) Node {
	shape := x.Shape()
	var reduced []int
	for axis, n := range shape {
		chosen := len(axes) == 0 || slices.ContainsFunc(axes, func(a int) bool { return x.axis(a) == axis })
		if chosen && (n > 1 || x.verbatim()) {
			reduced, shape[axis] = append(reduced, axis), 1
		}
	}
	if len(reduced) > 0 {
		x = apply(op, shape, ir.Attr{Axes: reduced}, x)
	}
	if len(axes) == 0 {
		return Reshape(x)
	}
	return x
}

// ArgMax is the position of the first largest value along the last axis, which stays with size 1.
func ArgMax(x Node) Node {
	shape := x.Shape()
	shape[x.axis(-1)] = 1
	return apply(ir.ArgMax, shape, ir.Attr{}, x)
}

// ArgMin is the position of the first smallest value, as [ArgMax] is that of the largest.
func ArgMin(x Node) Node { return ArgMax(Neg(x)) }

// Softmax turns logits along the last axis into probabilities.
func Softmax(x Node) Node {
	x.axis(-1)
	return apply(ir.Softmax, x.Shape(), ir.Attr{}, x)
}

// LogSoftmax is the logarithm of [Softmax], without its overflow.
func LogSoftmax(x Node) Node {
	x.axis(-1)
	return apply(ir.LogSoftmax, x.Shape(), ir.Attr{}, x)
}

// Bincount counts how often each whole number from 0 to bins-1 occurs in x.
// Other values are left out. Counts are exact up to 2²⁴.
func Bincount(x Node, bins int) Node { return apply(ir.Bincount, []int{bins}, ir.Attr{}, x) }

// OneHot turns labels of [..., 1] into [..., classes]. A label out of range gives all zeros.
func OneHot(labels Node, classes int) Node {
	if labels.Dim(-1) != 1 {
		labels.fail("one-hot: labels have shape %v, but need a last axis of size 1", labels.Shape())
	}
	return Equal(labels, labels.Const(arange(classes), classes))
}
