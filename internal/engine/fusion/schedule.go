package fusion

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A loop is one pass over one shape.
type loop struct {
	shape, axes []int // axes are those that its reductions remove
	sinks       []sink
	reads       []*ir.Node
	elsewhere   map[*ir.Node]bool // by what it reads: whether at any other element than its own
	after       *loop
	urgent      bool // it does not wait to share a launch with its like
	launched    bool
}

// A sink is what a loop does with a value.
type sink struct {
	kind        sinkKind
	node, value *ir.Node
	start       int // of a part, along the axis of its Concat
}

type sinkKind int

const (
	stores sinkKind = iota
	reduces
	storesPart
	clears
	scatters
)

// A stage is a node for the library, or the loops of a launch.
type stage struct {
	node  *ir.Node
	loops []*loop
}

// A scheduler keeps to the program's order, on which the peak memory depends. But it holds loops back until something
// needs them, so that they can merge and share launches.
type scheduler struct {
	program *ir.Program
	nodes   []*ir.Node
	inline  map[*ir.Node]bool

	pending   []*loop
	producers map[*ir.Node][]*loop
	touching  map[*ir.Node][]*loop // that read or write a node element by element
	stages    []stage
}

func newScheduler(p *ir.Program) *scheduler {
	nodes := p.Nodes()
	return &scheduler{program: p, nodes: nodes, inline: chooseInline(p, nodes), producers: map[*ir.Node][]*loop{}, touching: map[*ir.Node][]*loop{}}
}

func (s *scheduler) run() {
	// Weights are all cast and laid out at the start, in one launch.
	ofWeights := map[*ir.Node]bool{}
	var rest []*ir.Node
	for _, n := range s.nodes {
		rearranges := n.Op == ir.Cast || n.Op == ir.Permute || n.Op == ir.Reshape && !n.Barrier
		ofWeights[n] = n.Op == ir.Var || rearranges && ofWeights[n.Inputs[0]]
		if ofWeights[n] {
			s.add(n)
		} else {
			rest = append(rest, n)
		}
	}
	for _, l := range s.pending {
		l.urgent = true
	}
	for _, n := range rest {
		s.add(n)
	}
	s.flush(slices.Clone(s.pending))
}

func (s *scheduler) add(n *ir.Node) {
	switch {
	case s.inline[n]:
	case terms(n) > 0:
		s.merge(s.newLoop(n.Shape, sink{kind: stores, node: n, value: n}))
	case isReduction(n):
		l := s.newLoop(n.Inputs[0].Shape, sink{kind: reduces, node: n, value: n.Inputs[0]})
		l.axes = n.Axes
		s.merge(l)
	case n.Op == ir.Concat:
		start := 0
		for _, x := range n.Inputs {
			s.hold(s.newLoop(x.Shape, sink{kind: storesPart, node: n, value: x, start: start}))
			start += x.Shape[n.Axis]
		}
	case n.Op == ir.ScatterAdd:
		first, then := s.newLoop(n.Shape, sink{kind: clears, node: n}), s.newLoop(n.Inputs[0].Shape, sink{kind: scatters, node: n, value: n.Inputs[0]})
		then.after = first
		s.hold(first)
		s.hold(then)
	default:
		var needed []*loop
		for _, x := range n.Inputs {
			needed = append(needed, s.producers[Base(x)]...)
		}
		for _, l := range s.pending { // so that all-reduces end in the program's order
			if n.Op == ir.AllReduce && slices.ContainsFunc(l.reads, func(x *ir.Node) bool { return x.Op == ir.AllReduce }) {
				needed = append(needed, l)
			}
		}
		s.flush(needed)
		s.stages = append(s.stages, stage{node: n})
	}
}

func (s *scheduler) newLoop(shape []int, k sink) *loop {
	l := &loop{shape: shape, sinks: []sink{k}, elsewhere: map[*ir.Node]bool{}}
	type visit struct {
		*ir.Node
		elsewhere bool
	}
	seen := map[visit]bool{}
	var walk func(n *ir.Node, elsewhere bool)
	walk = func(n *ir.Node, elsewhere bool) {
		elsewhere = elsewhere || ir.Size(n.Shape) != ir.Size(shape)
		if seen[visit{n, elsewhere}] || isLiteral(n) {
			return
		}
		seen[visit{n, elsewhere}] = true
		if !s.inline[n] && n != k.node {
			l.read(n, elsewhere)
			return
		}
		for _, x := range n.Inputs {
			walk(x, elsewhere || !n.Op.Elementwise() && n.Op != ir.Reshape)
		}
	}
	if k.value != nil {
		walk(k.value, false)
	}
	if k.kind == scatters {
		walk(k.node.Inputs[1], true)
	}
	// Waiting would keep a large array alive.
	const small = 1 << 14
	l.urgent = slices.ContainsFunc(l.reads, func(x *ir.Node) bool { return len(x.Inputs) > 0 && ir.Size(x.Shape) > small })
	return l
}

func (l *loop) read(n *ir.Node, elsewhere bool) {
	if _, known := l.elsewhere[n]; !known {
		l.reads = append(l.reads, n)
	}
	l.elsewhere[n] = l.elsewhere[n] || elsewhere
}

func (l *loop) stores(n *ir.Node) bool {
	return slices.ContainsFunc(l.sinks, func(k sink) bool { return k.kind == stores && k.node == n })
}

func (s *scheduler) hold(l *loop) {
	s.pending = append(s.pending, l)
	s.producers[l.sinks[0].node] = append(s.producers[l.sinks[0].node], l)
}

// merge adds a loop of one sink to a pending one that has some of its data, if it can.
func (s *scheduler) merge(l *loop) {
	made, into := l.sinks[0].node, s.partner(l)
	if into == nil {
		s.hold(l)
		into = l
	} else {
		if l.axes != nil {
			into.shape, into.axes = l.shape, l.axes
		}
		for _, x := range l.reads {
			if !into.stores(x) {
				into.read(x, l.elsewhere[x])
			}
		}
		into.sinks, into.urgent = append(into.sinks, l.sinks...), into.urgent || l.urgent
		s.producers[made] = []*loop{into}
	}
	for _, x := range append(slices.Clip(l.reads), made) {
		if !l.elsewhere[x] {
			s.touching[x] = append(s.touching[x], into)
		}
	}
}

func (s *scheduler) partner(l *loop) *loop {
	for _, x := range l.reads {
		for _, other := range s.touching[x] {
			if !l.elsewhere[x] && !other.launched && s.canMerge(l, other) {
				return other
			}
		}
	}
	return nil
}

func (s *scheduler) canMerge(l, into *loop) bool {
	const mostSinks, mostReductions, mostReads = 8, 4, 64
	if ir.Size(l.shape) != ir.Size(into.shape) || len(into.sinks) == mostSinks || len(l.reads)+len(into.reads) > mostReads {
		return false
	}
	if l.axes != nil && into.axes != nil && (!slices.Equal(l.shape, into.shape) || !slices.Equal(l.axes, into.axes) || len(into.reductions()) == mostReductions) {
		return false
	}
	var before []*loop
	for _, x := range l.reads {
		if !into.stores(x) || l.elsewhere[x] {
			before = append(before, s.producers[x]...)
		}
	}
	return !s.withDependencies(before)[into]
}

func (l *loop) reductions() []sink {
	return slices.DeleteFunc(slices.Clone(l.sinks), func(k sink) bool { return k.kind != reduces })
}

// dependencies lists the pending loops that must run before l.
func (s *scheduler) dependencies(l *loop) []*loop {
	before := []*loop{l.after}
	for _, x := range l.reads {
		before = append(before, s.producers[x]...)
	}
	return slices.DeleteFunc(before, func(other *loop) bool { return other == nil || other.launched })
}

// withDependencies returns those of the loops that are pending, and all that must run before them.
func (s *scheduler) withDependencies(loops []*loop) map[*loop]bool {
	all := map[*loop]bool{}
	for len(loops) > 0 {
		l := loops[len(loops)-1]
		loops = loops[:len(loops)-1]
		if !l.launched && !all[l] {
			all[l], loops = true, append(loops, s.dependencies(l)...)
		}
	}
	return all
}

// flush launches some loops, and with them any urgent ones that are ready.
func (s *scheduler) flush(loops []*loop) {
	for needed := s.withDependencies(loops); len(needed) > 0; {
		var ready []*loop
		for _, l := range s.pending {
			if (needed[l] || l.urgent) && len(s.dependencies(l)) == 0 {
				ready = append(ready, l)
			}
		}
		for _, l := range ready {
			l.launched = true
			delete(needed, l)
		}
		s.pending = slices.DeleteFunc(s.pending, func(l *loop) bool { return l.launched })
		s.stages = append(s.stages, stage{loops: ready})
	}
}

// reads lists the nodes whose memory a stage needs.
func (st stage) reads() (reads []*ir.Node) {
	if st.node != nil {
		for _, x := range st.node.Inputs {
			reads = append(reads, Base(x))
		}
	}
	for _, l := range st.loops {
		reads = append(reads, l.reads...)
	}
	return reads
}

// chooseInPlace finds the updates that can overwrite their variable, because nothing needs its old value afterwards.
func (s *scheduler) chooseInPlace() map[*ir.Node]string {
	variables, lastRead, stageOf := map[string]*ir.Node{}, map[*ir.Node]int{}, map[*loop]int{}
	readers := map[*ir.Node][]*loop{}
	for i, st := range s.stages {
		if st.node != nil && st.node.Op == ir.Var {
			variables[st.node.Name] = st.node
		}
		for _, x := range st.reads() {
			lastRead[x] = i
		}
		for _, l := range st.loops {
			stageOf[l] = i
			for _, x := range l.reads {
				readers[x] = append(readers[x], l)
			}
		}
	}
	for _, n := range s.program.Outputs {
		lastRead[Base(n)] = len(s.stages)
	}
	inPlace := map[*ir.Node]string{}
	for _, u := range s.program.Updates {
		old, l := variables[u.Name], s.producers[u.Value][0]
		races := slices.ContainsFunc(readers[old], func(other *loop) bool { return other != l && stageOf[other] == stageOf[l] })
		if inPlace[u.Value] == "" && lastRead[old] <= stageOf[l] && !l.elsewhere[old] && !races {
			inPlace[u.Value] = u.Name
		}
	}
	return inPlace
}
