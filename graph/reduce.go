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

func reduce(op ir.Op, x Node, axes []int) Node {
	shape := x.Shape()
	var reduced []int
	for axis, n := range shape {
		chosen := len(axes) == 0 || slices.ContainsFunc(axes, func(a int) bool { return x.axis(a) == axis })
		if chosen && n > 1 {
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

// Softmax turns scores along the last axis into probabilities.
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
	ids := make([]float32, classes)
	for i := range ids {
		ids[i] = float32(i)
	}
	return Equal(labels, labels.Const(ids, classes))
}

// BatchNorm normalises each channel of x by its mean and biased variance over all
// other axes, then applies scale and shift. All but x and y have shape [channels].
// No gradient flows through the mean and variance that it returns.
func BatchNorm(x, scale, shift Node, epsilon float64) (y, mean, variance Node) {
	channels := []int{x.Dim(-1)}
	for _, p := range []Node{scale, shift} {
		if x.Rank() < 2 || !slices.Equal(p.Shape(), channels) {
			x.fail("batch norm: input of shape %v does not fit parameters of shape %v", x.Shape(), p.Shape())
		}
	}
	all := apply(ir.BatchNorm, x.Shape(), ir.Attr{Epsilon: epsilon}, x, scale, shift)
	return pick(all, 0, x.Shape()), pick(all, 1, channels), pick(all, 2, channels)
}
