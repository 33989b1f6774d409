package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// fuser inlines the elementwise nodes that have one user, and those that are cheaper to recompute than to write and read back.
var fuser = lower.Fuser{
	Terms:       func(n *ir.Node) int { return count(n.Op.Elementwise()) },
	Evaluations: func(user, x *ir.Node) int { return count(loopsOver(user, x)) },
	Pays: func(_ *ir.Node, cost lower.Cost, once bool) bool {
		const cheapOps, cheapReads = 3, 2
		return once && cost.Reads <= maxOperands || cost.Ops <= cheapOps && cost.Reads <= cheapReads
	},
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// loopsOver reports whether user is a fused loop that meets each element of x once.
func loopsOver(user, x *ir.Node) bool {
	switch user.Op {
	case ir.Sum, ir.ReduceMax, ir.Pad, ir.Concat, ir.AllReduce:
		return true
	}
	return user.Op.Elementwise() && slices.Equal(user.Shape, x.Shape)
}

// maxOperands keeps a loop's chunks within the L1 cache, more or less.
const maxOperands = 16

// A fusionGroup is elementwise work and reductions that share one pass over one shape.
type fusionGroup struct {
	step   int
	layer  string // of its first result
	shape  []int
	axes   []int // that its reductions remove
	values []*value
	byNode map[*ir.Node]*value
	loads  []*value
	sinks  []*sink
}

// A value is loaded from a view, or computed from earlier values.
type value struct {
	index   int
	from    view
	kernel  kernel.Map
	inputs  []*value
	lastUse int // index of the last value that needs it; beyond all of them for a sink
}

// A sink stores a value, or reduces it when op is Sum or ReduceMax.
type sink struct {
	value *value
	to    view
	op    ir.Op
}

func (s *sink) reduces() bool { return s.op == ir.Sum || s.op == ir.ReduceMax }

// fuse arranges for x to be written to a view, through a reduction if one is given.
func (c *compiler) fuse(x *ir.Node, to view, reduction *ir.Node) {
	s, shape := &sink{to: to}, to.shape
	var axes []int
	if reduction != nil {
		shape, axes = x.Shape, reduction.Axes
		s.op, s.to = reduction.Op, to.broadcast(shape)
	}
	g := c.groupFor(x, shape, axes, to.written)
	if axes != nil {
		g.axes = axes
	}
	s.value = c.evaluate(g, x)
	g.sinks = append(g.sinks, s)
	to.writeAt(g.step)
}

// groupFor returns an open group that shares data with x and runs late enough, or a new one.
func (c *compiler) groupFor(x *ir.Node, shape, axes []int, after int) *fusionGroup {
	for _, g := range slices.Backward(c.groups[c.open:]) {
		if g.step <= after || !slices.Equal(g.shape, shape) || len(g.loads) >= maxOperands {
			continue
		}
		if axes != nil && g.axes != nil && !slices.Equal(axes, g.axes) {
			continue
		}
		if ready, shares := c.fits(g, x); ready && shares {
			return g
		}
	}
	g := &fusionGroup{step: len(c.steps), layer: c.pending.Layer, shape: shape, byNode: map[*ir.Node]*value{}}
	c.steps = append(c.steps, nil) // built by finish, once the group is complete
	c.groups = append(c.groups, g)
	return g
}

// fits reports whether all that x needs exists when g runs, and whether g already has some of it.
func (c *compiler) fits(g *fusionGroup, x *ir.Node) (ready, shares bool) {
	if g.byNode[x] != nil {
		return true, ir.Size(x.Shape) == ir.Size(g.shape)
	}
	if v, stored := c.views[x]; stored {
		return v.written < g.step, false
	}
	for _, input := range x.Inputs {
		inputReady, inputShares := c.fits(g, input)
		if !inputReady {
			return false, false
		}
		shares = shares || inputShares
	}
	return true, shares
}

func (c *compiler) evaluate(g *fusionGroup, x *ir.Node) *value {
	if v := g.byNode[x]; v != nil {
		return v
	}
	v := &value{kernel: mapKernel(x)}
	if from, stored := c.views[x]; stored {
		v.from = from.broadcast(g.shape)
		v.from.readAt(g.step)
		g.loads = append(g.loads, v)
	} else {
		for _, input := range x.Inputs {
			v.inputs = append(v.inputs, c.evaluate(g, input))
		}
	}
	v.index = len(g.values)
	for _, input := range v.inputs {
		input.lastUse = v.index
	}
	g.values = append(g.values, v)
	g.byNode[x] = v
	return v
}

// storedDirectly reports whether s's value is computed straight into its memory.
func (g *fusionGroup) storedDirectly(s *sink) bool {
	first := slices.IndexFunc(g.sinks, func(other *sink) bool { return other.value == s.value && !other.reduces() })
	return !s.reduces() && s.value.inputs != nil && s.to.dense() && !s.to.narrow && g.sinks[first] == s
}

// canOverwrite reports whether the loop is done with each chunk of old when it
// writes that chunk of fresh.
func (g *fusionGroup) canOverwrite(old, fresh *buffer) bool {
	i := slices.IndexFunc(g.sinks, func(s *sink) bool { return s.to.buffer == fresh })
	switch {
	case i < 0 || old.narrow != fresh.narrow || !g.sinks[i].to.whole():
		return false
	case old.narrow: // its chunks are loaded before any is stored
		return !slices.ContainsFunc(g.loads, func(load *value) bool { return load.from.buffer == old && !load.from.whole() })
	case !g.storedDirectly(g.sinks[i]):
		return false
	}
	for _, load := range g.loads {
		if load.from.buffer != old {
			continue
		}
		sunk := slices.ContainsFunc(g.sinks, func(s *sink) bool { return s.value == load })
		if sunk || !load.from.whole() || load.lastUse > g.sinks[i].value.index {
			return false
		}
	}
	return true
}

// reuseMemory drops dead stores, and makes the others in place: they overwrite
// operands that die here, whose lines are in the cache already.
func (g *fusionGroup) reuseMemory() {
	g.sinks = slices.DeleteFunc(g.sinks, func(s *sink) bool {
		if !s.to.read {
			s.to.size = 0
		}
		return !s.to.read
	})
	for _, s := range g.sinks {
		for _, load := range g.loads {
			old := load.from.root()
			if s.to.aliasOf == nil && s.to.first == g.step && !old.external && old.last == g.step &&
				old.size == s.to.size && g.canOverwrite(load.from.buffer, s.to.buffer) {
				s.to.aliasOf, old.last = old, s.to.last
			}
		}
	}
}
