package blocks

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// A Stack has the layers that the blocks of a transformer are made of. Tokens are [batch, tokens..., Width].
type Stack struct {
	Size
	epsilon float64
	init    func(in, out int) nn.Init
}

// NewStack checks a size. epsilon is that of the norms, and init initialises the weights of each linear layer.
func NewStack(s nn.Scope, t Size, epsilon float64, init func(in, out int) nn.Init) Stack {
	Require(s, t.Depth > 0 && t.Heads > 0 && t.Width%t.Heads == 0, "a transformer needs blocks, "+
		"and heads that divide its width, not %+v", t)
	return Stack{t, epsilon, init}
}

// HeadWidth is the channels of one head.
func (t Stack) HeadWidth() int { return t.Width / t.Heads }

// ScoreScale is the usual factor on attention's logits.
func (t Stack) ScoreScale() float64 { return 1 / math.Sqrt(float64(t.HeadWidth())) }

// Linear maps tokens to [batch, tokens..., out].
func (t Stack) Linear(s nn.Scope, x graph.Node, out int) graph.Node {
	return nn.Linear{Out: out, Init: t.init(x.Dim(-1), out)}.Apply(s, x)
}

// Norm is layer norm.
func (t Stack) Norm(s nn.Scope, x graph.Node) graph.Node {
	return nn.LayerNorm{Epsilon: t.epsilon}.Apply(s, x)
}

// MLP is the feed-forward network: two linear layers, with a GELU and four times the width between them.
func (t Stack) MLP(first, second nn.Scope, x graph.Node) graph.Node {
	return t.Linear(second, graph.GELU(t.Linear(first, x, 4*t.Width)), t.Width)
}

// Project is a linear layer split into heads: it maps tokens to [batch, tokens..., n × Heads, headWidth].
func (t Stack) Project(s nn.Scope, x graph.Node, n int) graph.Node {
	return graph.Reshape(t.Linear(s, x, n*t.Width), append(x.Shape()[:x.Rank()-1], n*t.Heads, t.HeadWidth())...)
}

// Merge is the output projection: it maps [batch, tokens..., Heads, headWidth] back to tokens.
func (t Stack) Merge(s nn.Scope, y graph.Node) graph.Node {
	return t.Linear(s.In("proj"), graph.Reshape(y, append(y.Shape()[:y.Rank()-2], t.Width)...), t.Width)
}

// SelfAttention projects tokens to the queries, keys and values of attend, and merges its result.
func (t Stack) SelfAttention(s nn.Scope, x graph.Node, attend func(q, k, v graph.Node) graph.Node) graph.Node {
	all := t.Project(s.In("qkv"), x, 3)
	part := func(i int) graph.Node { return graph.Slice(all, -2, i*t.Heads, (i+1)*t.Heads) }
	return t.Merge(s, attend(part(0), part(1), part(2)))
}

// Size is that of a [Stack].
type Size struct{ Width, Depth, Heads int }
