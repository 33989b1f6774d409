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
		return product(a, b, ir.Attr{})
	}
	batch, ok := broadcastShapes(a.Shape()[:a.Rank()-2], b.Shape()[:b.Rank()-2])
	if !ok {
		a.fail("matmul: shapes %v and %v do not broadcast", a.Shape(), b.Shape())
	}
	each := func(x Node) Node { return Broadcast(x, slices.Concat(batch, x.Shape()[x.Rank()-2:])...) }
	return product(each(a), each(b), ir.Attr{})
}

// Dense is a fully connected layer: it maps x of [batch, ..., in] to [batch, ..., out] with
// weights of [out, in]. The bias, of [out], may be the zero Node.
func Dense(x, weights, bias Node) Node {
	if x.Rank() < 2 || weights.Rank() != 2 || weights.Dim(1) != x.Dim(-1) {
		x.fail("dense: input of shape %v does not fit weights of shape %v", x.Shape(), weights.Shape())
	}
	linear := ir.Attr{TransposeB: true, Autocast: true}
	if !bias.Present() {
		return product(x, weights, linear)
	}
	if !slices.Equal(bias.Shape(), weights.Shape()[:1]) {
		x.fail("dense: bias of shape %v does not fit weights of shape %v", bias.Shape(), weights.Shape())
	}
	return product(x, weights, linear, bias)
}

func product(a, b Node, attr ir.Attr, bias ...Node) Node {
	rows, cols := a.Dim(-2), b.Dim(-1)
	if attr.TransposeA {
		rows = a.Dim(-1)
	}
	if attr.TransposeB {
		cols = b.Dim(-2)
	}
	return apply(ir.MatMul, append(a.Shape()[:a.Rank()-2], rows, cols), attr, append([]Node{a, b}, bias...)...)
}

// productGradient makes each gradient in the layout of its input, so that nothing is transposed in memory.
func productGradient(n *ir.Node, i int, dy Node) Node {
	a := wrap(n.Inputs[0])
	b := wrap(n.Inputs[1])
	switch {
	case n.TransposeA:
		return noGradient(n)
	case i == 2:
		return dy
	case i == 0:
		return product(dy, b, ir.Attr{TransposeB: !n.TransposeB, Autocast: n.Autocast})
	case b.Rank() == 2:
		a, dy = Reshape(a, -1, a.Dim(-1)), Reshape(dy, -1, dy.Dim(-1))
	}
	if n.TransposeB {
		a, dy = dy, a
	}
	return product(a, dy, ir.Attr{TransposeA: true, Autocast: n.Autocast})
}

// Attention is softmax(scale · q·kᵀ)·v for each head of each sample, without ever storing all the scores.
//
//	q       [batch, queries..., heads, width]
//	k       [batch, keys...,    heads, width]
//	v       [batch, keys...,    heads, out]
//	result  [batch, queries..., heads, out]
//
// The usual scale is 1/√width. A bias on the scores that is a sum of products, as one by rows
// and columns is, can be given as further channels of q and k.
func Attention(q, k, v Node, scale float64) Node {
	if q.Rank() < 4 || k.Rank() < 4 || v.Rank() != k.Rank() || !slices.Equal(k.Shape()[:k.Rank()-1], v.Shape()[:v.Rank()-1]) ||
		q.Dim(0) != k.Dim(0) || q.Dim(-2) != k.Dim(-2) || q.Dim(-1) != k.Dim(-1) {
		q.fail("attention: queries %v, keys %v and values %v do not fit [batch, tokens..., heads, width]",
			q.Shape(), k.Shape(), v.Shape())
	}
	shape := q.Shape()
	shape[len(shape)-1] = v.Dim(-1)
	return pick(apply(ir.Attention, shape, ir.Attr{Scale: scale}, q, k, v), 0, shape)
}

func attentionGradient(n *ir.Node, i int, dy Node) Node {
	q, k, v := wrap(n.Inputs[0]), wrap(n.Inputs[1]), wrap(n.Inputs[2])
	y, totals := pick(wrap(n), 0, n.Shape), pick(wrap(n), 1, n.Shape[:len(n.Shape)-1])
	return pick(apply(ir.AttentionGrad, q.Shape(), n.Attr, q, k, v, y, totals, dy), i, n.Inputs[i].Shape)
}
