package lower

import (
	"cmp"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

// SingleProcess drops the all-reduces, for a program that each worker runs by itself.
func SingleProcess(p *ir.Program) *ir.Program {
	return Decompose(p, func(n *ir.Node) bool { return n.Op == ir.AllReduce })
}

// DataParallel prepares a program that all workers run at once, as in DistributedDataParallel. If hasSamples
// names an input, the worker adds nothing to any all-reduce but the gradient buckets while that is 0.
// That lets one with no samples keep step with the others.
func DataParallel(p *ir.Program, hasSamples string) *ir.Program {
	p = Decompose(p, func(n *ir.Node) bool { return n.Sync })
	return p.RewriteInOrder(bucketsEarly(p.Nodes()), func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		if n.Op != ir.AllReduce || n.Bucket || hasSamples == "" {
			return nil
		}
		x := ir.Wrap[graph.Node](inputs[0])
		return ir.Unwrap(graph.AllReduce(graph.Where(ir.Wrap[graph.Node](g.Named(ir.Input, hasSamples)), x, x.Scalar(0))))
	})
}

// bucketsEarly overlaps communication with the backward pass. It moves the all-reduce of each
// gradient bucket, with the steps of its layer that fill it, to just after its last gradient.
func bucketsEarly(nodes []*ir.Node) []*ir.Node {
	early := map[*ir.Node]bool{}
	for _, n := range slices.Backward(nodes) {
		early[n] = early[n] || n.Bucket
		if early[n] {
			for _, x := range n.Inputs {
				early[x] = x.Layer == n.Layer
			}
		}
	}
	place := map[*ir.Node]int{}
	for _, n := range nodes {
		switch {
		case len(n.Inputs) == 0:
			place[n] = -1
		case early[n]:
			place[n] = place[slices.MaxFunc(n.Inputs, func(a, b *ir.Node) int { return cmp.Compare(place[a], place[b]) })]
		default:
			place[n] = n.ID
		}
	}
	slices.SortStableFunc(nodes, func(a, b *ir.Node) int { return cmp.Compare(place[a], place[b]) })
	return nodes
}
