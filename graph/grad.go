package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Grad returns the gradient of a one-element loss with respect to each of the
// given nodes, or zeros where the loss does not depend on one. It only adds nodes,
// so gradients of different losses never mix. It is reverse-mode automatic differentiation,
// like torch.autograd.grad.
func Grad(loss Node, wrt ...Node) []Node {
	if loss.Size() != 1 {
		loss.fail("gradient: the loss has shape %v, but must be a single number", loss.Shape())
	}
	nodes := ir.Needed(loss.node())
	depends := map[*ir.Node]bool{}
	for _, x := range wrt {
		depends[x.node()] = true
	}
	for _, n := range nodes {
		if differentiable(n) && slices.ContainsFunc(n.Inputs, func(in *ir.Node) bool { return depends[in] }) {
			depends[n] = true
		}
	}

	g := loss.node().Graph
	defer func(layer string) { g.Layer = layer }(g.Layer)
	grads := map[*ir.Node]Node{loss.node(): Broadcast(loss.Scalar(1), loss.Shape()...)}
	for _, n := range slices.Backward(nodes) {
		if !grads[n].Present() || !differentiable(n) {
			continue
		}
		g.Layer = "the gradient"
		if n.Layer != "" {
			g.Layer += " of " + n.Layer
		}
		for i, input := range n.Inputs {
			if !depends[input] {
				continue
			}
			if part := gradient(n, i, grads[n]); part.Present() {
				part = sumTo(part, input.Shape)
				if grads[input].Present() {
					part = accumulate(grads[input], part)
				}
				grads[input] = part
			}
		}
	}

	results := make([]Node, len(wrt))
	for i, x := range wrt {
		results[i] = grads[x.node()]
		if !results[i].Present() {
			results[i] = Broadcast(x.Scalar(0), x.Shape()...)
		}
	}
	return results
}

func differentiable(n *ir.Node) bool {
	switch n.Op {
	case ir.Less, ir.Equal, ir.Floor, ir.ArgMax, ir.Bincount, ir.Random, ir.StopGradient:
		return false
	case ir.Pick:
		return n.Output == 0
	}
	return true
}

// accumulate adds two gradients. Those of neighbouring slices are concatenated instead, which
// saves padding each with zeros.
func accumulate(a, b Node) Node {
	first, second := a.node(), b.node()
	if first.Op != ir.Pad || second.Op != ir.Pad {
		return Add(a, b)
	}
	if slices.Compare(first.Offset, second.Offset) > 0 {
		first, second = second, first
	}
	for axis, size := range first.Inputs[0].Shape {
		next, shape := slices.Clone(first.Offset), slices.Clone(second.Inputs[0].Shape)
		next[axis], shape[axis] = next[axis]+size, size
		if slices.Equal(next, second.Offset) && slices.Equal(shape, first.Inputs[0].Shape) {
			parts := append(partsAlong(axis, first.Inputs[0]), partsAlong(axis, second.Inputs[0])...)
			return rearrange(ir.Pad, first.Shape, first.Attr, Concat(axis, parts[0], parts[1:]...))
		}
	}
	return Add(a, b)
}

// partsAlong undoes a Concat along one axis.
func partsAlong(axis int, n *ir.Node) (parts []Node) {
	if n.Op != ir.Concat || n.Axis != axis {
		return []Node{wrap(n)}
	}
	for _, x := range n.Inputs {
		parts = append(parts, wrap(x))
	}
	return parts
}

// sumTo undoes broadcasting, like PyTorch's sum_to_size.
func sumTo(x Node, shape []int) Node {
	var axes []int
	extra := x.Rank() - len(shape)
	for axis := range x.Rank() {
		if axis < extra || shape[axis-extra] != x.Dim(axis) {
			axes = append(axes, axis)
		}
	}
	if len(axes) == 0 {
		return x
	}
	return Reshape(Sum(x, axes...), shape...)
}
