package fusion

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/ir"
)

// mostArguments fit in the 4 KB that every GPU allows for a kernel's parameters.
const mostArguments = 500

// mostCounters is the room at the start of the workspace for the counters of one kernel's reductions.
const mostCounters = 1 << 14

// largestInt is the size of array beyond which indices have 64 bits. It leaves room for padding. Tests lower it.
var largestInt = 1 << 30

type generator struct {
	*Schedule
	inline, needed map[*ir.Node]bool
	largestInt     int

	counters, partials int // in use by the kernel that is being made
}

func (s *scheduler) generate() *Schedule {
	g := &generator{
		Schedule: &Schedule{Program: s.program, InPlace: s.chooseInPlace()},
		inline:   s.inline, needed: map[*ir.Node]bool{}, largestInt: largestInt,
	}
	for _, n := range s.program.Results() {
		g.needed[Base(n)] = true
	}
	for _, st := range s.stages {
		for _, x := range st.reads() {
			g.needed[x] = true
		}
	}
	for _, st := range s.stages {
		if st.node == nil {
			g.launch(st.loops)
		} else if g.needed[st.node] {
			g.Steps = append(g.Steps, Step{Node: st.node, Reads: st.reads()})
		}
	}
	return g.Schedule
}

// scratch finds room for a reduction that several blocks share.
func (g *generator) scratch(counters, partials int) (first, second Argument) {
	first, second = Argument{Offset: 4 * g.counters}, Argument{Offset: 4 * (mostCounters + g.partials)}
	g.counters, g.partials = g.counters+counters, g.partials+partials
	g.Workspace = max(g.Workspace, 4*(mostCounters+g.partials))
	return first, second
}

func (g *generator) variableOf(n *ir.Node) string {
	if n != nil && n.Op == ir.Var {
		return n.Name
	}
	return g.InPlace[n]
}

func (g *generator) sameAddress(a, b Argument) bool {
	return a == b || a.Offset == b.Offset && g.variableOf(a.Node) != "" && g.variableOf(a.Node) == g.variableOf(b.Node)
}

// A batch is the loops of a kernel that have the same source.
type batch []*body

// varies reports whether a parameter differs between them.
func (c batch) varies(parameter int) bool {
	return slices.ContainsFunc(c, func(b *body) bool { return b.arguments[parameter] != c[0].arguments[parameter] })
}

func countArguments(batches []batch) (count int) {
	for _, c := range batches {
		for i := range c[0].arguments {
			if c.varies(i) {
				count += len(c)
			} else {
				count++
			}
		}
	}
	return count
}

func with(batches []batch, b *body) []batch {
	batches = slices.Clone(batches)
	i := slices.IndexFunc(batches, func(c batch) bool { return c[0].source == b.source })
	if i < 0 {
		return append(batches, batch{b})
	}
	batches[i] = append(slices.Clip(batches[i]), b)
	return batches
}

// launch runs independent loops in as few kernels as hold their arguments.
func (g *generator) launch(loops []*loop) {
	g.counters, g.partials = 0, 0
	var batches []batch
	for _, l := range loops {
		b := g.newBody(l)
		if countArguments(with(batches, b)) > mostArguments || g.counters > mostCounters {
			g.addKernel(batches)
			g.counters, g.partials, batches = 0, 0, nil
			b = g.newBody(l)
		}
		batches = with(batches, b)
	}
	g.addKernel(batches)
}

// addKernel gives each loop a range of the blocks.
func (g *generator) addKernel(batches []batch) {
	k := &Kernel{}
	var reads []*ir.Node
	var functions, calls strings.Builder
	shared := 1
	for i, c := range batches {
		fmt.Fprintf(&functions, "DEVICE void loop%d%s\n", i, c[0].source)
		blocks, arguments := c[0].blocks(), ""
		for parameter, a := range c[0].arguments {
			if !c.varies(parameter) {
				arguments += fmt.Sprintf(", a.at[%d]", len(k.Arguments))
				k.Arguments = append(k.Arguments, a)
				continue
			}
			arguments += fmt.Sprintf(", a.at[%d + block / %d]", len(k.Arguments), blocks)
			for _, b := range c {
				k.Arguments = append(k.Arguments, b.arguments[parameter])
			}
		}
		fmt.Fprintf(&calls, "  if (block < %d) return loop%d(block %% %d, shared%s);\n  block -= %[1]d;\n", len(c)*blocks, i, blocks, arguments)
		k.Blocks, shared = k.Blocks+len(c)*blocks, max(shared, c[0].shared)
		for _, b := range c {
			reads = append(reads, b.loop.reads...)
			for _, s := range b.loop.sinks {
				if g.needed[s.node] {
					k.Makes = append(k.Makes, s.node)
				}
			}
		}
	}
	k.Source = fmt.Sprintf("%sstruct Arguments { void* at[%d]; };\n\nKERNEL(fused) {\n  SHARED float shared[%d];\n  int block = BLOCK;\n%s}\n",
		&functions, len(k.Arguments), shared, &calls)
	g.Steps = append(g.Steps, Step{Kernel: k, Reads: reads})
}
