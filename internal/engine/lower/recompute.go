package lower

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Recompute is activation checkpointing (Chen et al., 2016), which spends up to one more forward pass to
// save memory. It cuts the forward pass into segments, keeps only the activations that pass between them, and
// recomputes a segment when the backward pass reaches it. It needs no hints from the model: it tries several
// numbers of segments, and takes the best.
func Recompute(p *ir.Program) *ir.Program {
	plain := newLiveness(p)
	best, least := p, plain.peak
	for _, segments := range []int{2, 3, 4, 6, 9, 14} {
		// A small saving does not pay for recomputing more.
		if tried := plain.recomputing(plain.dropped(segments)); newLiveness(tried).peak < least-least/50 {
			best, least = tried, newLiveness(tried).peak
		}
	}
	return best
}

// A liveness is a program's nodes in order, with their lifetimes and the memory that they hold.
type liveness struct {
	*ir.Program
	nodes        []*ir.Node
	place, last  map[*ir.Node]int // where a node is made, and where it or a view of it is last used
	results      map[*ir.Node]bool
	peak, peakAt int // the most elements held at once, and where: about where the backward pass begins
}

func newLiveness(p *ir.Program) *liveness {
	t := &liveness{Program: p, nodes: p.Nodes(), place: map[*ir.Node]int{}, last: map[*ir.Node]int{}, results: map[*ir.Node]bool{}}
	for _, n := range p.Results() {
		t.results[n] = true
	}
	change := make([]int, len(t.nodes)+1)
	for i, n := range slices.Backward(t.nodes) {
		t.place[n], t.last[n] = i, max(t.last[n], i)
		for _, x := range n.Inputs {
			t.last[x] = max(t.last[x], i)
			if isView(n) {
				t.last[x] = max(t.last[x], t.last[n])
			}
		}
		change[i] += t.holds(n)
		change[t.last[n]+1] -= t.holds(n)
	}
	held := 0
	for i, by := range change {
		held += by
		if held > t.peak {
			t.peak, t.peakAt = held, i
		}
	}
	return t
}

func isView(n *ir.Node) bool { return n.Op >= ir.Reshape && n.Op <= ir.Slice }

// holds counts the elements of working memory that a node has to itself.
func (t *liveness) holds(n *ir.Node) int {
	if len(n.Inputs) == 0 || isView(n) || t.results[n] || !n.IsArray() && n.Op != ir.Pick {
		return 0
	}
	return ir.Size(n.Shape)
}

// dropped cuts the forward pass into segments that save equally much for the backward pass.
// It picks the activations to recompute, which are in all segments but the last.
func (t *liveness) dropped(segments int) map[*ir.Node]bool {
	small := t.peak >> 12 // statistics and the like, which cost more to recompute than to keep
	segment, dropped, saved := map[*ir.Node]int{}, map[*ir.Node]bool{}, 0
	for _, n := range t.nodes[:t.peakAt+1] {
		segment[n] = min(saved*segments/max(t.peak, 1), segments-1)
		if n.Op == ir.Pick {
			segment[n] = segment[n.Inputs[0]]
		}
		if t.last[n] > t.peakAt {
			saved += t.holds(n)
		}
		dropped[n] = segment[n] < segments-1 && len(n.Inputs) > 0 && ir.Size(n.Shape) > small && !t.results[n] && n.Op != ir.AllReduce
		for _, x := range n.Inputs {
			dropped[x] = dropped[x] && segment[x] == segment[n]
		}
	}
	return dropped
}

// recomputing computes each dropped node again where the backward pass first needs it.
func (t *liveness) recomputing(dropped map[*ir.Node]bool) *ir.Program {
	copies, recomputed := map[*ir.Node]*ir.Node{}, map[*ir.Node]*ir.Node{}
	var recompute func(g *ir.Graph, n *ir.Node) *ir.Node
	recompute = func(g *ir.Graph, n *ir.Node) *ir.Node {
		switch {
		case recomputed[n] != nil:
		case dropped[n]:
			inputs := make([]*ir.Node, len(n.Inputs))
			for i, x := range n.Inputs {
				inputs[i] = recompute(g, x)
			}
			g.Layer = n.Layer
			recomputed[n] = g.Add(n.Op, n.Shape, n.Attr, inputs...)
		case n.IsArray() && n.Op != ir.Var && n.Op != ir.Const:
			recomputed[n] = g.Add(ir.Reshape, n.Shape, ir.Attr{Barrier: true, Type: n.Type}, copies[n])
		default:
			recomputed[n] = copies[n]
		}
		return recomputed[n]
	}
	return t.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		for i, x := range n.Inputs {
			if dropped[x] && t.place[n] > t.peakAt {
				inputs[i] = recompute(g, x)
			}
		}
		g.Layer = n.Layer
		copies[n] = g.Add(n.Op, n.Shape, n.Attr, inputs...)
		return copies[n]
	})
}
