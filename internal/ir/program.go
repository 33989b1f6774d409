package ir

import (
	"cmp"
	"slices"
)

// A Program is what an engine runs. Every node sees the variables as they were
// before the run; the updates take effect together at its end.
type Program struct {
	Inputs  []*Node
	Outputs []*Node
	Updates []Update
}

// An Update gives a variable a new value of the same shape.
type Update struct {
	Name  string
	Value *Node
}

// Results lists the outputs, then the new values of the variables.
func (p *Program) Results() []*Node {
	results := slices.Clone(p.Outputs)
	for _, u := range p.Updates {
		results = append(results, u.Value)
	}
	return results
}

// Nodes lists the program's inputs and all that its results need, in order.
func (p *Program) Nodes() []*Node { return Needed(append(p.Results(), p.Inputs...)...) }

// Needed lists the roots and all that they depend on, in topological order.
func Needed(roots ...*Node) []*Node {
	seen := map[*Node]bool{}
	var nodes []*Node
	for stack := slices.Clone(roots); len(stack) > 0; {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !seen[n] {
			seen[n] = true
			nodes = append(nodes, n)
			stack = append(stack, n.Inputs...)
		}
	}
	slices.SortFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// Rewrite copies the program into a new graph. For each node, replace gets the
// copies of its inputs and returns a substitute, or nil for a plain copy.
func (p *Program) Rewrite(replace func(g *Graph, n *Node, inputs []*Node) *Node) *Program {
	return p.RewriteInOrder(p.Nodes(), replace)
}

// RewriteInOrder is [Program.Rewrite] for its nodes in another order, which engines then follow.
func (p *Program) RewriteInOrder(order []*Node, replace func(g *Graph, n *Node, inputs []*Node) *Node) *Program {
	g := &Graph{}
	copies := map[*Node]*Node{}
	all := func(nodes []*Node) []*Node {
		out := make([]*Node, len(nodes))
		for i, n := range nodes {
			out[i] = copies[n]
		}
		return out
	}
	for _, n := range order {
		g.Layer = n.Layer
		inputs := all(n.Inputs)
		copies[n] = replace(g, n, inputs)
		if copies[n] == nil {
			copies[n] = g.Add(n.Op, n.Shape, n.Attr, inputs...)
		}
	}
	out := &Program{Inputs: all(p.Inputs), Outputs: all(p.Outputs)}
	for _, u := range p.Updates {
		out.Updates = append(out.Updates, Update{u.Name, copies[u.Value]})
	}
	return out
}

// FLOPs counts the multiplications and additions of the program's convolutions, matrix products, attention and
// correlations, without the savings of Winograd.
func (p *Program) FLOPs() float64 {
	total := 0.0
	for _, n := range Needed(p.Results()...) {
		total += n.FLOPs()
	}
	return total
}

// FLOPs is the node's share of [Program.FLOPs].
func (n *Node) FLOPs() float64 {
	sums, terms := products(n)
	return 2 * float64(Size(sums)) * float64(Size(terms))
}

// products returns two shapes, whose sizes multiply to the node's number of products.
func products(n *Node) (sums, terms []int) {
	switch n.Op {
	case MatMul:
		a := n.Inputs[0].Shape
		if n.TransposeA {
			a = a[:len(a)-1]
		}
		return n.Shape, a[len(a)-1:]
	case Attention, AttentionGrad:
		q, k, v := n.Inputs[0].Shape, n.Inputs[1].Shape, n.Inputs[2].Shape
		width := q[len(q)-1] + v[len(v)-1]
		if n.Op == AttentionGrad {
			width *= 2
		}
		return q[:len(q)-1], []int{Size(k[1 : len(k)-2]), width}
	case Conv:
		return n.Shape, n.Inputs[1].Shape[1:]
	case ConvGradInput:
		return n.Inputs[0].Shape, n.Inputs[1].Shape[1:]
	case ConvGradWeight:
		return n.Inputs[1].Shape, n.Shape[1:]
	case Correlate, CorrelateGradA, CorrelateGradB:
		return n.Inputs[1].Shape, n.Window.Size
	}
	return []int{0}, nil
}
