package graph

import (
	"math"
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
	shape := attentionShape(q, k, v)
	return pick(apply(ir.Attention, shape, ir.Attr{Scale: scale}, q, k, v), 0, shape)
}

// AttentionWithBias is [Attention] with a bias added to the scaled logits, which it does store. The bias broadcasts to
// [batch, heads, queries, keys], with each kind of token along one axis. A mask is a bias of 0 and -∞, and
// a query whose keys are all masked gives zeros.
func AttentionWithBias(q, k, v, bias Node, scale float64) Node {
	shape := attentionShape(q, k, v)
	byHead := func(x Node) Node { return Permute(Reshape(x, x.Dim(0), -1, x.Dim(-2), x.Dim(-1)), 0, 2, 1, 3) }
	logits := matMul(byHead(q), byHead(k), ir.Attr{TransposeB: true, Autocast: true})
	if joint, ok := broadcastShapes(logits.Shape(), bias.Shape()); !ok || !slices.Equal(joint, logits.Shape()) {
		q.fail("attention: a bias of shape %v does not broadcast to [batch, heads, queries, keys], which is %v", bias.Shape(), logits.Shape())
	}
	bias = Reshape(bias, append(slices.Repeat([]int{1}, 4-bias.Rank()), bias.Shape()...)...)
	masked, zero := Equal(ReduceMax(bias, -1), q.Scalar(math.Inf(-1))), q.Scalar(0)
	weights := Softmax(MulAdd(logits, q.Scalar(scale), Where(masked, zero, bias)))
	y := Where(masked, zero, matMul(weights, byHead(v), ir.Attr{Autocast: true}))
	return Reshape(Permute(y, 0, 2, 1, 3), shape...)
}

func attentionShape(q, k, v Node) []int {
	if q.Rank() < 4 || k.Rank() < 4 || v.Rank() != k.Rank() || !slices.Equal(k.Shape()[:k.Rank()-1], v.Shape()[:v.Rank()-1]) ||
		q.Dim(0) != k.Dim(0) || q.Dim(-2) != k.Dim(-2) || q.Dim(-1) != k.Dim(-1) {
		q.fail("attention: queries %v, keys %v and values %v do not fit [batch, tokens..., heads, width]",
			q.Shape(), k.Shape(), v.Shape())
	}
	shape := q.Shape()
	shape[len(shape)-1] = v.Dim(-1)
	return shape
}

func attentionGradient(n *ir.Node, i int, dy Node) Node {
	q, k, v := wrap(n.Inputs[0]), wrap(n.Inputs[1]), wrap(n.Inputs[2])
	y, logSumExp := pick(wrap(n), 0, n.Shape), pick(wrap(n), 1, n.Shape[:len(n.Shape)-1])
	return pick(apply(ir.AttentionGrad, q.Shape(), n.Attr, q, k, v, y, logSumExp, dy), i, n.Inputs[i].Shape)
}
