// Package ir is the intermediate representation in which package graph hands a computation to an engine.
// It is internal so that the operation set can change without breaking anyone.
package ir

import (
	"fmt"
	"slices"
)

// A Node is one operation and its result. Nothing changes it once it is made.
type Node struct {
	Attr
	ID     int // inputs have lower IDs
	Op     Op
	Inputs []*Node
	Shape  []int
	Layer  string // the layer that made it, for messages
	Graph  *Graph
}

// Size is the number of elements in a shape.
func Size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// volume is [Size] without overflow.
func volume(shape []int) float64 {
	size := 1.0
	for _, n := range shape {
		size *= float64(n)
	}
	return size
}

// IsArray is false for an operation that gives several results, and for the second of MaxPool and Attention.
func (n *Node) IsArray() bool {
	if n.Op == Pick {
		return n.Inputs[0].Op != MaxPool && n.Inputs[0].Op != Attention || n.Output == 0
	}
	return !slices.Contains([]Op{
		Attention, AttentionGrad, MaxPool, BatchNorm, BatchNormGrad, GroupNorm, GroupNormGrad, AdamW,
	}, n.Op)
}

func (n *Node) String() string {
	switch {
	case n.Op == Input || n.Op == Var:
		return fmt.Sprintf("%s %s", n.Op, n.Name)
	case n.Op == Pick:
		return n.Inputs[0].String()
	case n.Layer != "":
		return fmt.Sprintf("%s in %s", n.Op, n.Layer)
	}
	return n.Op.String()
}

// A Graph makes nodes. Its zero value is ready to use.
type Graph struct {
	Layer string // given to new nodes
	// Verbatim turns off common subexpression elimination, and keeps operations that change nothing
	// at these sizes. Traces of one model at different sizes then agree node for node.
	Verbatim bool

	nodes map[string]*Node
	count int
}

// Add returns the node for an operation. Graphs are pure, so asking twice gives the same node:
// common subexpression elimination, by hash consing.
func (g *Graph) Add(op Op, shape []int, attr Attr, inputs ...*Node) *Node {
	for _, input := range inputs {
		if input == nil {
			g.Fail("%s: an input is an empty Node", op)
		} else if input.Graph != g {
			g.Fail("%s: an input was kept from another trace; keep settings in a model, not nodes", op)
		}
	}
	if slices.ContainsFunc(shape, func(n int) bool { return n <= 0 }) {
		g.Fail("%s: the result would have shape %v", op, shape)
	}
	const maxElements = 1 << 50 // beyond any memory, and short of overflow in sums of sizes
	if volume(shape) > maxElements {
		g.Fail("%s: the result would have shape %v, which no memory holds: lower the model's sizes or the input's", op, shape)
	}
	n := &Node{Attr: attr, ID: g.count, Op: op, Inputs: inputs, Shape: slices.Clone(shape), Layer: g.Layer, Graph: g}
	if !g.Verbatim || op == Input || op == Var {
		key := n.key()
		if known := g.nodes[key]; known != nil {
			return known
		}
		if g.nodes == nil {
			g.nodes = map[string]*Node{}
		}
		g.nodes[key] = n
	}
	g.count++
	return n
}

// key is the same for nodes that compute the same.
func (n *Node) key() string {
	key := n.appendKey(fmt.Appendf(nil, "%d%v", n.Op, n.Shape))
	for _, input := range n.Inputs {
		key = fmt.Append(key, " #", input.ID)
	}
	return string(key)
}

// Named returns an Input or a Var.
func (g *Graph) Named(op Op, name string, shape ...int) *Node {
	return g.Add(op, shape, Attr{Name: name})
}

// An Error is a mistake in building a graph, most often in shapes.
type Error struct{ Layer, Problem string }

func (e *Error) Error() string {
	if e.Layer == "" {
		return e.Problem
	}
	return fmt.Sprintf("layer %s: %s", e.Layer, e.Problem)
}

// Fail abandons the trace, so that model code needs no error checks. See [Catch].
func (g *Graph) Fail(format string, args ...any) {
	panic(&Error{g.Layer, fmt.Sprintf(format, args...)})
}

// Catch runs code that builds a graph, and returns what it passed to [Graph.Fail].
func Catch(build func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			err = cause
		default:
			panic(cause)
		}
	}()
	build()
	return nil
}

// A Handle hides a node from everything outside this module.
type Handle struct{ node *Node }

// Wrap returns the public form of a node.
func Wrap[T ~struct{ node *Node }](n *Node) T { return T{n} }

// Unwrap undoes [Wrap].
func Unwrap[T ~struct{ node *Node }](h T) *Node { return Handle(h).node }
