package fusion

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

func isReduction(n *ir.Node) bool { return n.Op == ir.Sum || n.Op == ir.ReduceMax }

// isLiteral reports whether a node is written into the source.
func isLiteral(n *ir.Node) bool { return n.Op == ir.Const && len(n.Values) == 1 }

// terms is how many elements of an input make one of n's. It is 0 if a thread cannot compute an element of n by itself.
func terms(n *ir.Node) int {
	const mostSummed, mostPooled = 16, 27
	switch n.Op {
	case ir.Reshape, ir.Broadcast, ir.Permute, ir.Slice, ir.Pad, ir.Flip, ir.Reflect, ir.Gather, ir.Random:
		return 1
	case ir.Sum, ir.ReduceMax:
		if count := ir.Size(n.Inputs[0].Shape) / ir.Size(n.Shape); count <= mostSummed {
			return count
		}
	case ir.AvgPool, ir.AvgPoolGrad:
		evenlyDivided := !n.Window.Ceil && (!n.ExcludePadding || slices.Max(n.Window.Pad) == 0)
		if count := ir.Size(n.Window.Size); evenlyDivided && count <= mostPooled {
			return count
		}
	}
	if n.Op.Elementwise() {
		return 1
	}
	return 0
}

// generated reports whether kernels compute a node, and not the library.
func generated(n *ir.Node) bool {
	return terms(n) > 0 || isReduction(n) || n.Op == ir.Concat || n.Op == ir.ScatterAdd
}

// evaluations tells only once from more than once. Long sums count as the latter, since their code is unrolled.
func evaluations(user, x *ir.Node) int {
	const once, often = 1, 2
	switch {
	case !generated(user): // which takes the memory of x's base
	case user.Op == ir.Gather && x == user.Inputs[0], terms(user) > 4:
		return often
	case user.Op == ir.ScatterAdd && ir.Size(x.Shape) < ir.Size(user.Inputs[0].Shape):
		return often
	case user.Op != ir.ScatterAdd && user.Op != ir.Concat && 2*ir.Size(x.Shape) <= ir.Size(user.Shape):
		return often
	}
	return once
}

// pays reflects that a GPU has arithmetic to spare, and that storing a value may cost a launch.
// A thread keeps to its channels, so it computes a scalar or a value per channel only once.
func pays(n *ir.Node, cost lower.Cost, once bool) bool {
	const mostCode, mostReads, cheapOps, cheapReads = 200, 48, 8, 2
	const mostChannels, channelOps, channelReads = 1 << 12, 48, 16
	size := ir.Size(n.Shape)
	if perChannel := size == 1 || size <= mostChannels && n.Shape[len(n.Shape)-1] == size; perChannel && !once {
		return cost.Code <= channelOps && cost.Reads <= channelReads
	}
	return cost.Code <= mostCode && (once && cost.Reads <= mostReads || cost.Ops <= cheapOps && cost.Reads <= cheapReads)
}

// chooseInline returns the nodes that get no memory.
func chooseInline(p *ir.Program, nodes []*ir.Node) map[*ir.Node]bool {
	var stored []*ir.Node
	for _, n := range nodes {
		for i := 0; !generated(n) && i < len(n.Inputs); i++ {
			stored = append(stored, Base(n.Inputs[i]))
		}
	}
	for _, n := range p.Results() {
		stored = append(stored, Base(n))
	}
	return lower.Fuser{Terms: terms, Evaluations: evaluations, Pays: pays}.Inline(nodes, stored, lower.CountUsers(nodes, p.Results()))
}
