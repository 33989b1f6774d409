package nn

import (
	"cmp"

	"github.com/stipple-ml/stipple/graph"
)

// GroupNorm normalises each group of channels of each sample, alike in training and prediction.
// Its parameters are weight and bias, of [channels].
type GroupNorm struct {
	Groups  int
	Epsilon float64 // 0 means 1e-5
}

// Apply maps [batch, space..., channels] to the same shape.
func (g GroupNorm) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	scale, shift := affine(s, x)
	return graph.GroupNorm(x, scale, shift, g.Groups, cmp.Or(g.Epsilon, 1e-5))
}

// InstanceNorm normalises each channel of each sample, alike in training and prediction.
type InstanceNorm struct {
	Affine  bool    // it has the parameters weight and bias, of [channels]
	Epsilon float64 // 0 means 1e-5
}

// Apply maps [batch, space..., channels] to the same shape.
func (n InstanceNorm) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	var scale, shift graph.Node
	if n.Affine {
		scale, shift = affine(s, x)
	}
	return graph.InstanceNorm(x, scale, shift, cmp.Or(n.Epsilon, 1e-5))
}

// LayerNorm normalises the channels of each pixel or token.
// Its parameters are weight and bias, of [channels].
type LayerNorm struct {
	Epsilon float64 // 0 means 1e-5
}

// Apply maps [batch, ..., channels] to the same shape.
func (l LayerNorm) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	scale, shift := affine(s, x)
	return graph.LayerNorm(x, scale, shift, cmp.Or(l.Epsilon, 1e-5))
}

func affine(s Scope, x graph.Node) (scale, shift graph.Node) {
	return s.Param("weight", Constant(1), x.Dim(-1)), s.Param("bias", Constant(0), x.Dim(-1))
}
