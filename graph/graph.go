// Package graph describes computations on arrays and derives their gradients.
// It computes nothing itself: a function over nodes is traced once per input
// shape, and an engine runs the result.
//
// Values are float32. Images and volumes are channels-last, [batch, space...,
// channels], and weights have PyTorch's layouts. A negative axis counts from the
// end. Elementwise operations broadcast as NumPy's do.
//
// A mistake, such as shapes that do not fit, abandons the trace. It reaches
// whoever asked to train or predict as an error that names the layer.
package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Node stands for an array of known shape. The zero Node stands for none.
type Node ir.Handle

// Present reports whether x is not the zero Node.
func (x Node) Present() bool { return ir.Unwrap(x) != nil }

// Shape returns a copy of the sizes of x's axes.
func (x Node) Shape() []int { return slices.Clone(x.node().Shape) }

// Rank is the number of axes.
func (x Node) Rank() int { return len(x.node().Shape) }

// Dim is the size of one axis.
func (x Node) Dim(axis int) int { return x.node().Shape[x.axis(axis)] }

// Size is the number of elements.
func (x Node) Size() int { return ir.Size(x.node().Shape) }

// Scalar returns a constant with no axes, in the same trace as x.
func (x Node) Scalar(value float64) Node { return x.Const([]float32{float32(value)}) }

// Const returns a constant of the given shape, in the same trace as x.
func (x Node) Const(values []float32, shape ...int) Node {
	if len(values) != ir.Size(shape) {
		x.fail("constant: %d values do not fill shape %v", len(values), shape)
	}
	return wrap(x.node().Graph.Add(ir.Const, shape, ir.Attr{Values: slices.Clone(values)}))
}

// StopGradient returns x as a value through which no gradient flows, like PyTorch's detach.
func StopGradient(x Node) Node { return apply(ir.StopGradient, x.Shape(), ir.Attr{}, x) }

// AllReduce sums x over all workers. With one worker it is x.
func AllReduce(x Node) Node { return apply(ir.AllReduce, x.Shape(), ir.Attr{}, x) }

func wrap(n *ir.Node) Node { return ir.Wrap[Node](n) }

func (x Node) node() *ir.Node {
	if !x.Present() {
		panic(&ir.Error{Problem: "an operation was given an empty Node"})
	}
	return ir.Unwrap(x)
}

func (x Node) fail(format string, args ...any) { x.node().Graph.Fail(format, args...) }

func (x Node) axis(axis int) int {
	if axis < -x.Rank() || axis >= x.Rank() {
		x.fail("shape %v has no axis %d", x.Shape(), axis)
	}
	return (axis + x.Rank()) % x.Rank()
}

// verbatim reports whether the trace keeps operations that change nothing.
func (x Node) verbatim() bool { return x.node().Graph.Verbatim }

// longAxes lists, in order, those of some axes whose size is not 1.
func (x Node) longAxes(axes []int) (long []int) {
	for _, axis := range axes {
		if x.Dim(axis) > 1 || x.verbatim() {
			long = append(long, x.axis(axis))
		}
	}
	slices.Sort(long)
	return slices.Compact(long)
}

func apply(op ir.Op, shape []int, attr ir.Attr, inputs ...Node) Node {
	nodes := make([]*ir.Node, len(inputs))
	for i, x := range inputs {
		nodes[i] = ir.Unwrap(x)
	}
	return wrap(inputs[0].node().Graph.Add(op, shape, attr, nodes...))
}

// pick returns one result of an operation that gives several.
func pick(results Node, output int, shape []int) Node {
	return apply(ir.Pick, shape, ir.Attr{Output: output}, results)
}
