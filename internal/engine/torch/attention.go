package torch

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

func (p *plan) attention(n *ir.Node) []handle {
	width := commonWidth(n)
	y, logSumExp := p.device.sdpa(&p.caller, p.byHead(n.Inputs[0], width), p.byHead(n.Inputs[1], width), p.byHead(n.Inputs[2], width), n.Scale)
	return []handle{p.byToken(y, n.Shape), logSumExp}
}

func (p *plan) attentionGrad(n *ir.Node) []handle {
	in := func(i int) handle { return p.byHead(n.Inputs[i], commonWidth(n)) }
	results := p.device.sdpaBackward(&p.caller, in(5), in(0), in(1), in(2), in(3), p.value(n.Inputs[4]), n.Scale)
	for i, t := range results {
		results[i] = p.byToken(t, n.Inputs[i].Shape)
	}
	return results
}

// commonWidth suits the fused kernels: the CPU's wants one width for all, and CUDA's a multiple of 8.
func commonWidth(n *ir.Node) int {
	q, v := n.Inputs[0].Shape, n.Inputs[2].Shape
	return (max(q[len(q)-1], v[len(v)-1]) + 7) / 8 * 8
}

// byHead turns [batch, tokens..., heads, channels] into [batch, heads, tokens, width], padded
// with zeros. It is dense by token, since the kernels assume much about strides and alignment.
func (p *plan) byHead(n *ir.Node, width int) handle {
	last := len(n.Shape) - 1
	t := p.value(n)
	if missing := width - n.Shape[last]; missing > 0 {
		t = p.op("cat", []handle{t, p.zeros(typeOf(n), append(slices.Clone(n.Shape[:last]), missing)...)}, last)
	}
	flat := p.reshape(p.contiguous(t), -1)
	return p.op("transpose.int", p.reshape(flat, n.Shape[0], -1, n.Shape[last-1], width), 1, 2)
}

func (p *plan) byToken(t handle, shape []int) handle {
	return p.reshape(p.op("narrow", p.op("transpose.int", t, 1, 2), 3, 0, shape[len(shape)-1]), shape...)
}
