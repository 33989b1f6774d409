package native

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A compiler turns nodes, in order, into steps.
type compiler struct {
	*plan
	views          map[*ir.Node]view
	results        map[*ir.Node][]view // of an operation that has several
	copies         map[*ir.Node]view   // contiguous copies of strided views
	packings       map[packing]view
	variables      map[string]*buffer
	allReduces     map[*ir.Node]*func() // the waits of those in flight
	inline         map[*ir.Node]bool    // computed within other nodes' steps
	narrow         map[*ir.Node]bool    // may be stored as bfloat16
	chains         map[*ir.Node]chain
	concatSlots    map[*ir.Node]concatSlot
	writtenInPlace map[concatSlot]bool
	concats        map[*ir.Node]view
	groups         []*fusionGroup
	open           int  // groups from here on can still take work
	pending        Cost // what the profile charges to the next step
}

// Compile implements [engine.Engine].
func (e *Engine) Compile(p *ir.Program) (engine.Plan, error) {
	lowered := lower.Decompose(lower.EmulatePrecision(p), func(n *ir.Node) bool { return n.Op != ir.AllReduce || e.reducer == nil })
	nodes := lowered.Nodes()
	users := lower.CountUsers(nodes, lowered.Results())
	c := &compiler{
		plan:  &plan{engine: e, program: p},
		views: map[*ir.Node]view{}, results: map[*ir.Node][]view{}, copies: map[*ir.Node]view{}, packings: map[packing]view{},
		variables: map[string]*buffer{}, allReduces: map[*ir.Node]*func(){},
		inline:      fuser.Inline(nodes, lowered.Results(), users),
		concatSlots: chooseConcatSlots(nodes), writtenInPlace: map[concatSlot]bool{}, concats: map[*ir.Node]view{},
	}
	c.chains = chooseChains(nodes, users, c.inline)
	if !e.storesWide {
		c.narrow = chooseNarrow(nodes, c.chains)
	}
	for _, n := range lowered.Inputs {
		c.views[n] = denseView(external(nil, n.Shape), n.Shape)
		c.inputs = append(c.inputs, c.views[n].buffer)
	}
	for _, n := range nodes {
		if err := c.compile(n); err != nil {
			return nil, err
		}
	}
	c.awaitAllReduces(lowered.Results())
	for _, n := range lowered.Outputs {
		c.outputs = append(c.outputs, c.result(n))
	}
	if err := c.finish(lowered.Updates); err != nil {
		return nil, err
	}
	if err := c.checkMemory(); err != nil {
		return nil, err
	}
	return c.plan, nil
}

func (c *compiler) compile(n *ir.Node) error {
	c.awaitAllReduces(n.Inputs)
	ch, main := c.chains[n], n
	if ch != nil {
		main = ch[0]
	}
	c.pending = Cost{Part: Part{main.Op.String(), main.Layer}, FLOPs: main.FLOPs()}
	if c.inline[n] {
		return nil
	}
	if main.Op.Elementwise() {
		to := c.destination(n)
		c.fuse(n, to, nil)
		c.views[n] = to
		return nil
	}
	switch main.Op {
	case ir.Input:
		if _, given := c.views[n]; !given {
			return fmt.Errorf("the program uses %s without listing it", n)
		}
	case ir.Var:
		b, err := c.variable(n.Name, n.Shape)
		c.views[n] = denseView(b, n.Shape)
		return err
	case ir.Const:
		c.views[n] = denseView(external(n.Values, n.Shape), n.Shape)
	case ir.Sum, ir.ReduceMax:
		c.views[n] = c.allocate(n.Shape...)
		c.fuse(n.Inputs[0], c.views[n], n)
	case ir.Reshape, ir.Broadcast, ir.Permute, ir.Slice, ir.Pick:
		c.views[n] = c.reinterpret(n)
	case ir.Pad:
		c.views[n] = c.pad(n)
	case ir.Concat:
		c.views[n] = c.concat(n)
	case ir.MatMul:
		c.views[n] = c.matMul(ch)
	case ir.Attention:
		c.results[n] = c.attention(n)
	case ir.AttentionGrad:
		c.results[n] = c.attentionGrad(n)
	case ir.Conv, ir.ConvGradInput:
		c.views[n] = c.conv(ch)
	case ir.ConvGradWeight:
		c.views[n] = c.convGradWeight(n)
	case ir.MaxPool:
		c.results[n] = c.maxPool(n)
	case ir.Unpool:
		c.views[n] = c.unpool(n)
	case ir.UnpoolGrad:
		c.views[n] = c.unpoolGrad(n)
	case ir.Resize, ir.ResizeGrad, ir.AvgPool, ir.AvgPoolGrad, ir.Reflect, ir.ReflectGrad, ir.Flip:
		c.views[n] = c.separable(n)
	case ir.Gather:
		c.views[n] = c.gather(n)
	case ir.ScatterAdd:
		c.views[n] = c.scatterAdd(n)
	case ir.Correlate, ir.CorrelateGradA, ir.CorrelateGradB:
		c.views[n] = c.correlate(n)
	case ir.Sample:
		c.views[n] = c.sample(n)
	case ir.SampleGradImage:
		c.views[n] = c.sampleGradImage(n)
	case ir.SampleGradPositions:
		c.views[n] = c.sampleGradPositions(n)
	case ir.AllReduce:
		c.views[n] = c.startAllReduce(n)
	case ir.Bincount:
		c.views[n] = c.bincount(n)
	case ir.Random:
		c.views[n] = c.random(n)
	default:
		return fmt.Errorf("the native engine cannot run %s", n)
	}
	return nil
}

// reinterpret handles the views: operations that move no data.
func (c *compiler) reinterpret(n *ir.Node) view {
	x := n.Inputs[0]
	switch n.Op {
	case ir.Reshape:
		if n.Barrier {
			return c.views[x]
		}
		return c.reshaped(x, n.Shape...)
	case ir.Broadcast:
		return c.views[x].broadcast(n.Shape)
	case ir.Permute:
		return c.views[x].permute(n.Axes)
	case ir.Slice:
		return c.views[x].slice(n.Offset, n.Shape)
	}
	return c.results[x][n.Output]
}

func (c *compiler) clear(v view) {
	c.copyView(v, denseView(external(zero, nil), nil))
}

// copyView is a fused copy, which broadcasts.
func (c *compiler) copyView(to, from view) {
	n := &ir.Node{Op: ir.Const, Shape: from.shape}
	c.views[n] = from
	c.fuse(n, to, nil)
}

// startAllReduce is asynchronous: other steps run until something needs the result.
func (c *compiler) startAllReduce(n *ir.Node) view {
	v, reducer, wait := c.allocate(n.Shape...), c.engine.reducer, new(func())
	c.fuse(n.Inputs[0], v, nil)
	c.emit(&step{tasks: 1, ordered: true, run: func(*worker, int) { *wait = reducer.StartAllReduce(v.data()) }}, []view{v}, v)
	c.allReduces[n] = wait
	return v
}

func (c *compiler) awaitAllReduces(nodes []*ir.Node) {
	for _, n := range nodes {
		if wait := c.allReduces[n]; wait != nil {
			c.pending = Cost{Part: Part{n.Op.String(), n.Layer}}
			c.emit(&step{tasks: 1, ordered: true, run: func(*worker, int) { (*wait)() }}, []view{c.views[n]}, c.views[n])
			delete(c.allReduces, n)
		}
	}
}

func external(data []float32, shape []int) *buffer {
	return &buffer{size: ir.Size(shape), data: data, external: true, first: -1, written: -1, last: -1}
}

func (c *compiler) variable(name string, shape []int) (*buffer, error) {
	data, err := c.engine.variable(name, shape)
	if c.variables[name] == nil {
		c.variables[name] = external(data, shape)
	}
	return c.variables[name], err
}

// allocate returns a new array in the arena.
func (c *compiler) allocate(shape ...int) view {
	b := &buffer{size: ir.Size(shape), first: math.MaxInt, written: -1}
	c.buffers = append(c.buffers, b)
	return denseView(b, shape)
}

func (c *compiler) copyOf(n *ir.Node) view {
	v := c.allocate(n.Shape...)
	c.fuse(n, v, nil)
	return v
}

// dense returns n's value as a contiguous array of float32.
func (c *compiler) dense(n *ir.Node) view {
	if v := c.views[n]; v.dense() && !v.narrow {
		return v
	}
	if _, ok := c.copies[n]; !ok {
		c.copies[n] = c.copyOf(n)
	}
	return c.copies[n]
}

// reshaped returns n's value in another shape, and copies it only if it must.
func (c *compiler) reshaped(n *ir.Node, shape ...int) view {
	v, ok := c.views[n].reshape(shape)
	if !ok {
		v, _ = c.dense(n).reshape(shape)
	}
	return v
}

// result returns n's value in memory that lasts to the end of the run, and that
// no update of a variable can change.
func (c *compiler) result(n *ir.Node) view {
	v := c.views[n]
	if v.external || v.narrow || !v.whole() {
		v = c.copyOf(n)
	}
	v.readAt(math.MaxInt)
	return v
}

func (b *buffer) readAt(step int) {
	b.read, b.last = true, max(b.last, step)
	if step < math.MaxInt {
		b.use(step, false)
	}
}

func (b *buffer) use(step int, writes bool) { b.accesses = append(b.accesses, access{b, step, writes}) }

func (b *buffer) writeAt(step int) {
	b.first, b.written, b.last = min(b.first, step), max(b.written, step), max(b.last, step)
	b.use(step, true)
}

// emit appends a step that is not fused. Views with no buffer are ignored.
func (c *compiler) emit(s *step, writes []view, reads ...view) {
	for _, v := range reads {
		if v.buffer != nil {
			v.readAt(len(c.steps))
		}
	}
	for _, v := range writes {
		v.writeAt(len(c.steps))
	}
	s.cost, c.pending.FLOPs = c.pending, 0
	s.cost.Bytes += bytesOf(writes...) + bytesOf(reads...)
	c.steps = append(c.steps, s)
	c.open = len(c.groups)
}

// finish commits the updates, builds the fused loops and lays out the arena.
func (c *compiler) finish(updates []ir.Update) error {
	values := make([]view, len(updates))
	for i, u := range updates {
		values[i] = c.result(u.Value)
	}
	for i, u := range updates {
		variable, err := c.variable(u.Name, u.Value.Shape)
		if err != nil {
			return err
		}
		if value := values[i]; value.aliasOf == nil && c.canOverwrite(variable, value.buffer) {
			value.aliasOf = variable
		} else {
			c.pending = Cost{Part: Part{"copy", u.Name}, Bytes: 2 * bytesOf(value)}
			variable.use(len(c.steps), true)
			value.use(len(c.steps), false)
			size := c.floatsPerTask(variable.size)
			c.emit(&step{tasks: ceilDiv(variable.size, size), run: func(_ *worker, task int) {
				part := blockOf(task, size, variable.size)
				copy(variable.data[part.begin:part.end()], value.data()[part.begin:])
			}}, nil)
		}
	}
	for _, g := range c.groups {
		g.reuseMemory()
		c.steps[g.step] = c.newLoop(g)
	}
	for _, s := range c.steps {
		c.scratch = max(c.scratch, s.scratch)
	}
	c.floats = planMemory(c.buffers, slack(c.engine.threads()))
	link(c.steps, slices.AppendSeq(slices.Clip(c.buffers), maps.Values(c.variables)))
	c.graph = newTaskGraph(c.steps, len(c.engine.pool.workers))
	return nil
}

// canOverwrite reports whether old is no longer needed when value is first written.
func (c *compiler) canOverwrite(old, value *buffer) bool {
	if old.last != value.first {
		return old.last < value.first
	}
	for _, g := range c.groups {
		if g.step == value.first {
			return g.canOverwrite(old, value)
		}
	}
	return false
}
