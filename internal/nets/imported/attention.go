package imported

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
)

// scores record that an array is scale · q·kᵀ + bias, or the softmax of that. A product with values then becomes fused
// attention, and the steps that were written out are left unused. Each method gives nil where its step does not fit.
type scores struct {
	q, k    *array // [batch, heads, tokens, width]
	scale   float64
	bias    *array
	softmax bool
}

// after notes how an array was made.
func (a *array) after(s *scores) *array {
	if s == nil {
		return a
	}
	b := *a
	b.scores = s
	return &b
}

func newScores(q, keysTransposed *array) *scores {
	if q.rank() != 4 || keysTransposed.rank() != 4 || !slices.Equal(q.shape[:2], keysTransposed.shape[:2]) {
		return nil
	}
	return &scores{q: q, k: keysTransposed.permute([]int{0, 1, 3, 2}), scale: 1}
}

// scaled multiplies by a number to the power of 1 or -1.
func (s *scores) scaled(factor *array, power float64) *scores {
	if s == nil || s.softmax || s.bias != nil || !factor.folded() || factor.rank() != 0 || !(factor.values[0] > 0) {
		return nil
	}
	return &scores{q: s.q, k: s.k, scale: s.scale * math.Pow(factor.values[0], power)}
}

func (s *scores) biased(logits, bias *array) *scores {
	if s == nil || s.softmax || !slices.Equal(jointShape(logits, bias), logits.shape) {
		return nil
	}
	if bias.folded() && !slices.ContainsFunc(bias.values, func(x float64) bool { return x != 0 }) { // a mask that hides nothing
		return s
	}
	if s.bias != nil {
		bias = s.bias.add(bias)
	}
	return &scores{q: s.q, k: s.k, scale: s.scale, bias: bias}
}

func (s *scores) normalised(overKeys bool) *scores {
	if s == nil || s.softmax || !overKeys {
		return nil
	}
	return &scores{q: s.q, k: s.k, scale: s.scale, bias: s.bias, softmax: true}
}

// attend weighs values of [batch, heads, keys, out].
func (s *scores) attend(v *array) *array {
	if s == nil || !s.softmax || v.rank() != 4 || !slices.Equal(v.shape[:3], s.k.shape[:3]) {
		return nil
	}
	order := []int{0, 2, 1, 3}
	if s.bias != nil {
		return v.wrap(graph.AttentionWithBias(s.q.in(order), s.k.in(order), v.in(order), s.bias.unbroadcast(identity(s.bias.rank())), s.scale), order)
	}
	return v.wrap(graph.Attention(s.q.in(order), s.k.in(order), v.in(order), s.scale), order)
}

func scaledDotProductAttention(c *call) any {
	q, k, v, bias := c.x(), c.array("key"), c.array("value"), c.array("attn_mask")
	last := q.rank() - 1
	if c.bool("enable_gqa", false) {
		heads := q.shape[last-2]
		shared := c.vector(heads, integer, func(i int) float64 { return float64(i * k.shape[last-2] / heads) })
		k, v = k.lookup(last-2, shared), v.lookup(last-2, shared)
	}
	if c.bool("is_causal", false) {
		bias = c.fold([]int{q.shape[last-1], k.shape[last-1]}, boolean, func(at []int) float64 { return truth(at[1] <= at[0]) })
	}
	if bias != nil && bias.kind == boolean {
		bias = where(bias, c.full(0), c.full(math.Inf(-1)))
	}
	scale := c.full(c.float("scale", 1/math.Sqrt(float64(q.shape[last]))))

	// The steps are written out, and fuse where they can.
	rank := max(q.rank(), 4)
	logits := q.ranked(rank).matmul(k.ranked(rank).permute(swapped(rank, rank-2, rank-1)))
	logits = logits.mul(scale).after(logits.scores.scaled(scale, 1))
	if bias != nil {
		logits = logits.add(bias).after(logits.scores.biased(logits, bias))
	}
	weights := logits.along(rank-1, graph.Softmax).after(logits.scores.normalised(true))
	if rate := c.float("dropout_p", 0); rate > 0 && c.dropping(true) {
		weights = c.dropout(weights, rate, weights.shape)
	}
	return weights.matmul(v.ranked(rank)).squeeze(identity(rank - q.rank())...)
}
