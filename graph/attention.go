package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Attention is scaled dot-product attention: softmax(scale · q·kᵀ)·v for each head of each sample.
// Like FlashAttention, it never stores all the logits.
//
//	q       [batch, queries..., heads, width]
//	k       [batch, keys...,    heads, width]
//	v       [batch, keys...,    heads, out]
//	result  [batch, queries..., heads, out]
//
// The usual scale is 1/√width. A bias on the logits that is a sum of products, as one by rows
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
	y, logSumExp := pick(wrap(n), 0, n.Shape), pick(wrap(n), 1, n.Shape[:len(n.Shape)-1])
	return pick(apply(ir.AttentionGrad, q.Shape(), n.Attr, q, k, v, y, logSumExp, dy), i, n.Inputs[i].Shape)
}
