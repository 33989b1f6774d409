package model

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// A Transformer is the size of a stack of attention blocks.
type Transformer struct {
	Width int `key:"width" min:"1" max:"8192"`
	Depth int `key:"depth" min:"1" max:"128"`
	Heads int `key:"heads" min:"1" max:"128"`
}

// A stack has the layers that its blocks are made of. Tokens are [batch, tokens..., Width].
type stack struct {
	Transformer
	epsilon float64
	init    func(in, out int) nn.Init
}

func newStack(s nn.Scope, t Transformer, epsilon float64, init func(in, out int) nn.Init) stack {
	require(s, t.Depth > 0 && t.Heads > 0 && t.Width%t.Heads == 0, "a transformer needs blocks, and heads that divide its width, not %+v", t)
	return stack{t, epsilon, init}
}

func (t stack) headWidth() int { return t.Width / t.Heads }

func (t stack) scoreScale() float64 { return 1 / math.Sqrt(float64(t.headWidth())) }

func (t stack) linear(s nn.Scope, x graph.Node, out int) graph.Node {
	return nn.Linear{Out: out, Init: t.init(x.Dim(-1), out)}.Apply(s, x)
}

func (t stack) norm(s nn.Scope, x graph.Node) graph.Node {
	return nn.LayerNorm{Epsilon: t.epsilon}.Apply(s, x)
}

func (t stack) mlp(first, second nn.Scope, x graph.Node) graph.Node {
	return t.linear(second, graph.GELU(t.linear(first, x, 4*t.Width)), t.Width)
}

// project maps tokens to [batch, tokens..., n × Heads, headWidth].
func (t stack) project(s nn.Scope, x graph.Node, n int) graph.Node {
	return graph.Reshape(t.linear(s, x, n*t.Width), append(x.Shape()[:x.Rank()-1], n*t.Heads, t.headWidth())...)
}

// merge maps [batch, tokens..., Heads, headWidth] back to tokens.
func (t stack) merge(s nn.Scope, y graph.Node) graph.Node {
	return t.linear(s.In("proj"), graph.Reshape(y, append(y.Shape()[:y.Rank()-2], t.Width)...), t.Width)
}

func (t stack) selfAttention(s nn.Scope, x graph.Node, attend func(q, k, v graph.Node) graph.Node) graph.Node {
	all := t.project(s.In("qkv"), x, 3)
	part := func(i int) graph.Node { return graph.Slice(all, -2, i*t.Heads, (i+1)*t.Heads) }
	return t.merge(s, attend(part(0), part(1), part(2)))
}
