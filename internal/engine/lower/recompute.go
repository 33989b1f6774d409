package lower

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Recompute spends up to one more forward pass to save memory (Chen et al., 2016). It cuts the forward
// pass into stretches, keeps only what passes between them, and repeats a stretch when the backward pass
// reaches it. It needs no hints from the model: it tries several numbers of stretches, and takes the best.
func Recompute(p *ir.Program) *ir.Program {
	plain := newTimeline(p)
	best, least := p, plain.peak
	for _, stretches := range []int{2, 3, 4, 6, 9, 14} {
		// A small saving does not pay for repeating more.
		if tried := plain.repeating(plain.dropped(stretches)); newTimeline(tried).peak < least-least/50 {
			best, least = tried, newTimeline(tried).peak
		}
	}
	return best
}

// A timeline is a program's nodes in order, with the memory that they hold.
type timeline struct {
	*ir.Program
	nodes       []*ir.Node
	place, last map[*ir.Node]int // where a node is made, and where it or a view of it is last used
	results     map[*ir.Node]bool
	peak, turn  int // the most elements held at once, and where: about where the backward pass begins
}

func newTimeline(p *ir.Program) *timeline {
	t := &timeline{Program: p, nodes: p.Nodes(), place: map[*ir.Node]int{}, last: map[*ir.Node]int{}, results: map[*ir.Node]bool{}}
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
			t.peak, t.turn = held, i
		}
	}
	return t
}

func isView(n *ir.Node) bool { return n.Op >= ir.Reshape && n.Op <= ir.Slice }

// holds counts the elements of working memory that a node has to itself.
func (t *timeline) holds(n *ir.Node) int {
	if len(n.Inputs) == 0 || isView(n) || t.results[n] || !n.IsArray() && n.Op != ir.Pick {
		return 0
	}
	return ir.Size(n.Shape)
}

// dropped cuts what comes before the turn into stretches that leave equally much for after it.
// It picks the nodes to forget, which are in all stretches but the last.
func (t *timeline) dropped(stretches int) map[*ir.Node]bool {
	small := t.peak >> 12 // statistics and the like, which cost more to find than to keep
	stretch, dropped, saved := map[*ir.Node]int{}, map[*ir.Node]bool{}, 0
	for _, n := range t.nodes[:t.turn+1] {
		stretch[n] = min(saved*stretches/max(t.peak, 1), stretches-1)
		if n.Op == ir.Pick {
			stretch[n] = stretch[n.Inputs[0]]
		}
		if t.last[n] > t.turn {
			saved += t.holds(n)
		}
		dropped[n] = stretch[n] < stretches-1 && len(n.Inputs) > 0 && ir.Size(n.Shape) > small && !t.results[n] && n.Op != ir.AllReduce
		for _, x := range n.Inputs {
			dropped[x] = dropped[x] && stretch[x] == stretch[n]
		}
	}
	return dropped
}

// repeating computes each dropped node again where it is first needed after the turn.
func (t *timeline) repeating(dropped map[*ir.Node]bool) *ir.Program {
	copies, repeats := map[*ir.Node]*ir.Node{}, map[*ir.Node]*ir.Node{}
	var repeat func(g *ir.Graph, n *ir.Node) *ir.Node
	repeat = func(g *ir.Graph, n *ir.Node) *ir.Node {
		switch {
		case repeats[n] != nil:
		case dropped[n]:
			inputs := make([]*ir.Node, len(n.Inputs))
			for i, x := range n.Inputs {
				inputs[i] = repeat(g, x)
			}
			g.Layer = n.Layer
			repeats[n] = g.Add(n.Op, n.Shape, n.Attr, inputs...)
		case n.IsArray() && n.Op != ir.Var && n.Op != ir.Const:
			repeats[n] = g.Add(ir.Reshape, n.Shape, ir.Attr{Barrier: true, Type: n.Type}, copies[n])
		default:
			repeats[n] = copies[n]
		}
		return repeats[n]
	}
	return t.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		for i, x := range n.Inputs {
			if dropped[x] && t.place[n] > t.turn {
				inputs[i] = repeat(g, x)
			}
		}
		g.Layer = n.Layer
		copies[n] = g.Add(n.Op, n.Shape, n.Attr, inputs...)
		return copies[n]
	})
}
