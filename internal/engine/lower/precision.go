package lower

import (
	"cmp"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Cast returns x in a type.
func Cast(x *ir.Node, to ir.Type) *ir.Node {
	if x.Type == to {
		return x
	}
	return x.Graph.Add(ir.Cast, x.Shape, ir.Attr{Type: to}, x)
}

// exact reports whether an operation only moves or selects values, and so needs no rounding.
func exact(n *ir.Node) bool {
	return n.Op == ir.Resize && n.Interpolation.Selects() || slices.Contains([]ir.Op{
		ir.Reshape, ir.Broadcast, ir.Permute, ir.Slice, ir.Pad, ir.Concat, ir.Flip, ir.Reflect,
		ir.MaxPool, ir.UnpoolGrad, ir.ReLU, ir.Gate, ir.HardtanhGrad, ir.StopGradient,
	}, n.Op)
}

// tolerant operations round, but lose no more than their narrow inputs have.
var tolerant = []ir.Op{ir.Add, ir.ELU, ir.Swish, ir.GELU, ir.Hardtanh, ir.SwishGrad, ir.GELUGrad}

// MixedPrecision is automatic mixed precision (autocast). It runs a program's convolutions with learnt weights,
// linear layers and attention in a narrow type, and keeps their results narrow through batch norms, activations,
// max pooling and additions. Everything else is upcast first. So variables, inputs, results, other norms,
// losses and geometry stay float32.
func MixedPrecision(p *ir.Program, narrow ir.Type) *ir.Program {
	if narrow == ir.Float32 {
		return p
	}
	mixed := p.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		attr, kept := n.Attr, ir.Float32
		if n.NormAffine {
			kept = inputs[0].Type
		}
		typed := inputs // those that take the node's type; the others are float32 already
		switch {
		case n.Op == ir.Pick:
			typed = nil
			if n.Output == 0 || inputs[0].Op == ir.AttentionGrad {
				attr.Type = inputs[0].Type
			}
		case n.Op == ir.Sum: // which accumulates in float32 anyway
			typed = nil
		case n.Op == ir.ConvGradWeight || (n.Op == ir.Conv || n.Op == ir.ConvGradInput) && inputs[1].Op == ir.Var:
			attr.Type = narrow
		case n.Op == ir.MatMul && n.Autocast || n.Op == ir.Attention:
			attr.Type = narrow
		case n.Op == ir.AttentionGrad:
			attr.Type, typed = narrow, inputs[:4]
			inputs[5] = Cast(inputs[5], narrow)
		case n.Op == ir.BatchNorm || n.Op == ir.Unpool || n.Op == ir.UnpoolGrad:
			attr.Type, typed = inputs[0].Type, nil
		case n.Op == ir.BatchNormGrad:
			attr.Type, typed = inputs[1].Type, inputs[:1]
		case (exact(n) || slices.Contains(tolerant, n.Op)) && !slices.ContainsFunc(inputs, func(x *ir.Node) bool { return x.Type != narrow }):
			attr.Type = narrow
		}
		for i, x := range typed {
			typed[i] = Cast(x, attr.Type)
		}
		return Cast(g.Add(n.Op, n.Shape, attr, inputs...), cmp.Or(kept, attr.Type))
	})
	// A result is upcast where it is made, so that its narrow form can be freed.
	widened := map[*ir.Node]*ir.Node{}
	results := mixed.Results()
	wide := mixed.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		copied := g.Add(n.Op, n.Shape, n.Attr, inputs...)
		if slices.Contains(results, n) {
			widened[copied] = Cast(copied, ir.Float32)
		}
		return copied
	})
	for i, n := range wide.Outputs {
		wide.Outputs[i] = widened[n]
	}
	for i, u := range wide.Updates {
		wide.Updates[i].Value = widened[u.Value]
	}
	return wide
}

// EmulatePrecision is for an engine that stores only float32. It gives the same values, by
// rounding the result of each narrow operation. Only those casts have a type afterwards, and
// convolutions and matrix products: the engine rounds their results itself, and their weights as it packs them.
func EmulatePrecision(p *ir.Program) *ir.Program {
	return p.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		if n.Op == ir.Cast && n.Type == ir.Float32 {
			return inputs[0]
		}
		if n.Op == ir.Cast || n.Op == ir.ConvGradWeight || n.Type == ir.Float32 {
			return nil
		}
		if n.Op == ir.Conv || n.Op == ir.ConvGradInput || n.Op == ir.MatMul {
			if weights := inputs[1]; weights.Op == ir.Cast && weights.Inputs[0].Op == ir.Var {
				inputs[1] = weights.Inputs[0]
			}
			return nil
		}
		attr := n.Attr
		attr.Type = ir.Float32
		wide := g.Add(n.Op, n.Shape, attr, inputs...)
		if exact(n) || !n.IsArray() {
			return wide
		}
		return Cast(wide, n.Type)
	})
}
