package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A weightGradient is Σ pixels x·dy for each tap and pair of channels. It is split-K: each group of
// pixels sums into its own part, of [slots, in, out], so that tasks need no locks.
type weightGradient struct {
	x, dy         image
	parts, result view // there are no parts where each task can finish its own weights
	groups        int
	slots         []int // each one's index in the kernel, or -1
	rounding      epilogue
	stencil
}

func (c *compiler) convGradWeight(n *ir.Node) view {
	x, dy := c.operandOf(n, 0), c.operandOf(n, 1)
	if runsDepthwise(n) {
		return c.depthwiseGradWeight(n, x, dy)
	}
	groups := mergedGroups(n.Groups, x.channels, dy.channels)
	result := c.allocate(mergedShape(n.Shape, n.Groups, groups)...)
	if suitsGroupedWinograd(n.Window, groups, x.channels, dy.channels) {
		c.gradWeight(n, x, dy, result)
	} else {
		c.interleave(groups, func(group int) {
			c.gradWeight(n, x.group(group, groups), dy.group(group, groups), result.part(0, group, groups))
		})
	}
	return c.splitWeights(result, n.Shape, n.Groups, groups)
}

// gradWeight fills a result of [out, in, window...]. Only Winograd takes an x with several groups of in channels.
func (c *compiler) gradWeight(n *ir.Node, x, dy image, result view) {
	g := &weightGradient{x: x, dy: dy, result: result, rounding: rounding(n.Type)}
	g.stencil = forwardStencil(n.Window, g.dy.extent)
	in, out := result.shape[1], g.dy.channels
	var s *step
	if suitsWinograd(n.Window, in) {
		s = g.winograd(c, planesOf(g.stencil, n.Window))
		if g.groups == 1 && len(g.slots) == planeTaps {
			c.emit(s, []view{g.result}, g.x.view, g.dy.view)
			return
		}
	} else {
		s = g.im2colGemm(c, c.usesBF16(n))
	}
	slots, panels := len(g.slots), ceilDiv(out, panel)
	size := c.channelsPerTask(in, panels)
	g.parts = c.allocate(g.groups, slots, in, out)
	c.emit(s, []view{g.parts}, g.x.view, g.dy.view)
	c.emit(&step{tasks: ceilDiv(in, size) * panels, scratch: stageFloats(in, len(g.taps)), run: func(w *worker, task int) {
		from, to := blockOf(task/panels, size, in), blockOf(task%panels, panel, out)
		for slot, index := range g.slots {
			for group, op := 0, kernel.CopyRows; index >= 0 && group < g.groups; group, op = group+1, kernel.AddRows {
				sums := g.parts.data()[((group*slots+slot)*in+from.begin)*out+to.begin:]
				w.Rows(op, w.scratch[index*to.size:], len(g.taps)*to.size, sums, out, from.size, to.size)
			}
		}
		g.store(w, w.scratch, from, to)
	}}, []view{g.result}, g.parts)
}

// split chooses the groups, given the blocks of pixels and the tasks that each group has.
// More groups keep more threads busy, but each costs a pass over the weights.
func (g *weightGradient) split(blocks, tasksPerGroup int) (blocksPerGroup int) {
	const leastBlocks = 4
	blocksPerGroup = max(ceilDiv(blocks, ceilDiv(2*wantedTasks, tasksPerGroup)), leastBlocks)
	g.groups = ceilDiv(blocks, blocksPerGroup)
	return blocksPerGroup
}

// store writes sums of [in, taps, out] for some channels into the result, of [out, in, taps].
func (g *weightGradient) store(w *worker, sums []float32, in, out block) {
	taps, row := len(g.taps), g.result.shape[1]*len(g.taps)
	g.rounding.all(w, sums[:in.size*taps*out.size])
	w.move(g.result.data()[out.begin*row+in.begin*taps:], row, 1, sums, 1, out.size, out.size, in.size*taps)
}
