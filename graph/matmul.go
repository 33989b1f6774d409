package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// MatMul multiplies a of [..., M, K] by b of [..., K, N], giving [..., M, N]. The leading axes
// broadcast. It stays in float32 under mixed precision, so it suits geometry and distances.
func MatMul(a, b Node) Node {
	if a.Rank() < 2 || b.Rank() < 2 || a.Dim(-1) != b.Dim(-2) {
		a.fail("matmul: shapes %v and %v do not fit", a.Shape(), b.Shape())
	}
	if b.Rank() == 2 {
		return matMul(a, b, ir.Attr{})
	}
	batch, ok := broadcastShapes(a.Shape()[:a.Rank()-2], b.Shape()[:b.Rank()-2])
	if !ok {
		a.fail("matmul: shapes %v and %v do not broadcast", a.Shape(), b.Shape())
	}
	each := func(x Node) Node { return Broadcast(x, slices.Concat(batch, x.Shape()[x.Rank()-2:])...) }
	return matMul(each(a), each(b), ir.Attr{})
}

// Dense is a linear, or fully connected, layer: it maps x of [batch, ..., in] to [batch, ..., out] with
// weights of [out, in]. The bias, of [out], may be the zero Node.
func Dense(x, weights, bias Node) Node {
	if x.Rank() < 2 || weights.Rank() != 2 || weights.Dim(1) != x.Dim(-1) {
		x.fail("dense: input of shape %v does not fit weights of shape %v", x.Shape(), weights.Shape())
	}
	linear := ir.Attr{TransposeB: true, Autocast: true}
	if !bias.Present() {
		return matMul(x, weights, linear)
	}
	if !slices.Equal(bias.Shape(), weights.Shape()[:1]) {
		x.fail("dense: bias of shape %v does not fit weights of shape %v", bias.Shape(), weights.Shape())
	}
	return matMul(x, weights, linear, bias)
}

func matMul(a, b Node, attr ir.Attr, bias ...Node) Node {
	rows, cols := a.Dim(-2), b.Dim(-1)
	if attr.TransposeA {
		rows = a.Dim(-1)
	}
	if attr.TransposeB {
		cols = b.Dim(-2)
	}
	return apply(ir.MatMul, append(a.Shape()[:a.Rank()-2], rows, cols), attr, append([]Node{a, b}, bias...)...)
}

// matMulGradient makes each gradient in the layout of its input, so that nothing is transposed in memory.
func matMulGradient(n *ir.Node, i int, dy Node) Node {
	a := wrap(n.Inputs[0])
	b := wrap(n.Inputs[1])
	switch {
	case n.TransposeA:
		return noGradient(n)
	case i == 2:
		return dy
	case i == 0:
		return matMul(dy, b, ir.Attr{TransposeB: !n.TransposeB, Autocast: n.Autocast})
	case b.Rank() == 2:
		a, dy = Reshape(a, -1, a.Dim(-1)), Reshape(dy, -1, dy.Dim(-1))
	}
	if n.TransposeB {
		a, dy = dy, a
	}
	return matMul(a, dy, ir.Attr{TransposeA: true, Autocast: n.Autocast})
}
