package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Grad returns the gradient of a one-element loss with respect to each of the
// given nodes, or zeros where the loss does not depend on one. It only adds nodes,
// so gradients of different losses never mix.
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
		if results[i] = grads[x.node()]; !results[i].Present() {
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
		return n.Index == 0
	}
	return true
}

// accumulate adds two gradients. Those of neighbouring slices are joined instead, which
// saves filling each out with zeros.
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
	if n.Op != ir.Concat || n.Index != axis {
		return []Node{wrap(n)}
	}
	for _, x := range n.Inputs {
		parts = append(parts, wrap(x))
	}
	return parts
}

// sumTo undoes broadcasting.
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

// gradient returns what input i of n receives when n's result receives dy.
// It may still have the broadcast shape, and is the zero Node for nothing.
func gradient(n *ir.Node, i int, dy Node) Node {
	if n.Op.Elementwise() {
		return elementwiseGradient(n, i, dy)
	}
	x, y := wrap(n.Inputs[i]), wrap(n)
	switch n.Op {
	case ir.Sum:
		return Broadcast(dy, x.Shape()...)
	case ir.ReduceMax:
		winners := Equal(x, y)
		return Mul(winners, Div(dy, Sum(winners, n.Axes...)))
	case ir.Softmax:
		return Mul(y, Sub(dy, Sum(Mul(dy, y), -1)))
	case ir.LogSoftmax:
		return Sub(dy, Mul(Exp(y), Sum(dy, -1)))
	case ir.Broadcast, ir.Pick:
		return dy
	case ir.AllReduce:
		return AllReduce(dy)
	case ir.Reshape:
		return Reshape(dy, x.Shape()...)
	case ir.Permute:
		inverse := make([]int, len(n.Axes))
		for to, from := range n.Axes {
			inverse[from] = to
		}
		return Permute(dy, inverse...)
	case ir.Slice:
		return apply(ir.Pad, x.Shape(), n.Attr, dy)
	case ir.Pad:
		return apply(ir.Slice, x.Shape(), n.Attr, dy)
	case ir.Concat:
		begin := 0
		for _, before := range n.Inputs[:i] {
			begin += before.Shape[n.Index]
		}
		return Slice(dy, n.Index, begin, begin+x.Dim(n.Index))
	case ir.Flip:
		return Flip(dy, n.Axes...)
	case ir.Reflect:
		return apply(ir.ReflectGrad, x.Shape(), n.Attr, dy)
	case ir.Gather:
		return ScatterAdd(dy, wrap(n.Inputs[1]), x.Dim(0))
	case ir.ScatterAdd:
		return Gather(dy, wrap(n.Inputs[1]))
	case ir.MatMul:
		return productGradient(n, i, dy)
	case ir.Attention:
		return attentionGradient(n, i, dy)
	case ir.Conv, ir.ConvGradInput:
		return convGradient(n, i, dy)
	case ir.MaxPool:
		return Unpool(dy, Places{y})
	case ir.Unpool:
		return apply(ir.Repool, x.Shape(), n.Attr, dy, wrap(n.Inputs[1]))
	case ir.AvgPool:
		return apply(ir.AvgPoolGrad, x.Shape(), n.Attr, dy)
	case ir.Resize:
		return apply(ir.ResizeGrad, x.Shape(), ir.Attr{Index: n.Index}, dy)
	case ir.Correlate:
		return correlateGradient(n, i, dy)
	case ir.Sample:
		return sampleGradient(n, i, dy)
	case ir.BatchNorm:
		scale := wrap(n.Inputs[1])
		mean, variance := pick(y, 1, scale.Shape()), pick(y, 2, scale.Shape())
		return pick(apply(ir.BatchNormGrad, n.Shape, n.Attr, dy, wrap(n.Inputs[0]), scale, mean, variance), i, x.Shape())
	case ir.GroupNorm:
		return groupNormGradient(n, i, dy)
	}
	return noGradient(n)
}

func noGradient(n *ir.Node) Node {
	n.Graph.Fail("%s has no gradient: wrap a gradient in StopGradient before using it in a loss", n.Op)
	return Node{}
}

func convGradient(n *ir.Node, i int, dy Node) Node {
	x, weights := wrap(n.Inputs[0]), wrap(n.Inputs[1])
	switch {
	case i == 2:
		return dy
	case i == 0 && n.Op == ir.Conv:
		return apply(ir.ConvGradInput, x.Shape(), n.Attr, dy, weights)
	case i == 0:
		return apply(ir.Conv, x.Shape(), n.Attr, dy, weights)
	case n.Op == ir.Conv:
		return apply(ir.ConvGradWeight, weights.Shape(), n.Attr, x, dy)
	}
	return apply(ir.ConvGradWeight, weights.Shape(), n.Attr, dy, x)
}

func elementwiseGradient(n *ir.Node, i int, dy Node) Node {
	in := func(i int) Node { return wrap(n.Inputs[i]) }
	x, y, zero := in(i), wrap(n), dy.Scalar(0)
	switch n.Op {
	case ir.Neg:
		return Neg(dy)
	case ir.Abs:
		return Mul(dy, Sub(Less(zero, x), Less(x, zero)))
	case ir.Exp:
		return Mul(dy, y)
	case ir.Log:
		return Div(dy, x)
	case ir.Sqrt:
		return elementwise(ir.Gate, y, Div(dy, Add(y, y)))
	case ir.ReLU:
		return elementwise(ir.Gate, y, dy)
	case ir.Sigmoid:
		return Mul(dy, Mul(y, Sub(y.Scalar(1), y)))
	case ir.ELU:
		return MulAdd(Min(y, zero), dy, dy)
	case ir.Softplus:
		return Mul(dy, Sigmoid(x))
	case ir.Swish:
		return elementwise(ir.SwishGrad, x, dy)
	case ir.GELU:
		return elementwise(ir.GELUGrad, x, dy)
	case ir.SwishGrad, ir.GELUGrad:
		return noGradient(n)
	case ir.Sin:
		return Mul(dy, Cos(x))
	case ir.Cos:
		return Neg(Mul(dy, Sin(x)))
	case ir.Sub:
		if i == 1 {
			return Neg(dy)
		}
	case ir.Mul, ir.MulAdd:
		if i < 2 {
			return Mul(dy, in(1-i))
		}
	case ir.Div:
		if i == 1 {
			return Neg(Mul(Div(dy, x), y))
		}
		return Div(dy, in(1))
	case ir.Max, ir.Min:
		return Where(Equal(x, y), Where(Equal(x, in(1-i)), Scale(dy, 0.5), dy), zero)
	case ir.Gate:
		if i == 0 {
			return Node{}
		}
		return elementwise(ir.Gate, in(0), dy)
	case ir.Where:
		return [...]Node{{}, Where(in(0), dy, zero), Where(in(0), zero, dy)}[i]
	}
	return dy
}
