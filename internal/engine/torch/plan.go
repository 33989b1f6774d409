package torch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A plan knows when each value dies, so that it can be freed or overwritten.
type plan struct {
	*Engine
	program   *ir.Program
	nodes     []*ir.Node
	constants map[*ir.Node]handle
	replaced  map[string]bool // variables

	// By node ID.
	lastUser []*ir.Node // nil for a result
	users    []int
	viewed   []bool

	// During a run.
	values [][]handle
	waits  map[*ir.Node]func()
}

// Compile implements [engine.Engine].
func (e *Engine) Compile(p *ir.Program) (engine.Plan, error) {
	p = lower.Decompose(p, func(n *ir.Node) bool {
		return n.Op == ir.StopGradient || n.Op == ir.AllReduce && e.options.Reducer == nil
	})
	pl := &plan{Engine: e, program: p, nodes: p.Nodes(), constants: map[*ir.Node]handle{}, waits: map[*ir.Node]func(){}, replaced: map[string]bool{}}
	count := 0
	shapes := map[string][]int{}
	for _, n := range pl.nodes {
		count = n.ID + 1
		if n.Op == ir.Input && !slices.Contains(p.Inputs, n) {
			return nil, fmt.Errorf("the program uses %s without listing it", n)
		} else if n.Op == ir.Var {
			shapes[n.Name] = n.Shape
		}
	}
	for _, u := range p.Updates {
		shapes[u.Name], pl.replaced[u.Name] = u.Value.Shape, true
	}
	for name, shape := range shapes {
		if v, ok := e.vars[name]; ok && !slices.Equal(v.shape, shape) {
			return nil, engine.CheckShape(name, v.shape, shape)
		}
	}
	if err := e.checkMemory(p); err != nil {
		return nil, err
	}
	pl.trackUses(count)
	e.plans[pl] = true
	return pl, e.job(func() {
		for name, shape := range shapes {
			if _, ok := e.vars[name]; !ok {
				e.assign(name, e.zeros(float32Type, shape...), shape)
			}
		}
		for _, n := range pl.nodes {
			if n.Op == ir.Const {
				pl.constants[n] = e.keep(e.upload(n.Values, n.Shape...))
			} else if resizesByMatrix(n) {
				matrices := resizeMatrices(n)
				pl.constants[n] = e.keep(e.upload(matrices, len(matrices)))
			}
		}
	})
}

// checkMemory refuses a program that cannot fit beside the variables. Otherwise the kernel might end the process without a word.
func (e *Engine) checkMemory(p *ir.Program) error {
	need, memory := lower.PeakBytes(p), sysmem.Memory()
	for _, v := range e.vars {
		need += 4 * float64(ir.Size(v.shape))
	}
	for _, n := range p.Outputs {
		need += 4 * float64(ir.Size(n.Shape))
	}
	if e.options.GPU != CPU {
		memory = GPUs().Memory[e.options.GPU]
	}
	return sysmem.Check("one pass", need, memory, engine.MemoryAdvice)
}

func isView(op ir.Op) bool {
	return op == ir.Reshape || op == ir.Broadcast || op == ir.Permute || op == ir.Slice
}

func (p *plan) trackUses(count int) {
	p.lastUser, p.users, p.viewed, p.values = make([]*ir.Node, count), make([]int, count), make([]bool, count), make([][]handle, count)
	for _, n := range p.nodes {
		for _, x := range n.Inputs {
			p.lastUser[x.ID], p.viewed[x.ID] = n, p.viewed[x.ID] || isView(n.Op)
			p.users[x.ID]++
		}
	}
	for _, n := range p.program.Results() {
		p.lastUser[n.ID] = nil
		p.users[n.ID]++
	}
}

// owned reports whether a node has memory of its own, which no view shares.
func (p *plan) owned(n *ir.Node) bool {
	return len(n.Inputs) > 0 && !isView(n.Op) && !p.viewed[n.ID]
}

// canOverwrite reports whether user may run in place on its input x.
func (p *plan) canOverwrite(x, user *ir.Node) bool {
	return p.owned(x) && p.lastUser[x.ID] == user && slices.Equal(x.Shape, user.Shape) && x.Type == user.Type && !isComparison(x) &&
		!slices.Contains(user.Inputs[slices.Index(user.Inputs, x)+1:], x)
}

// Close implements [engine.Plan].
func (p *plan) Close() {
	if p.plans[p] {
		delete(p.plans, p)
		_ = p.job(func() { p.free(slices.Collect(maps.Values(p.constants))...) })
	}
}

// Run implements [engine.Plan].
func (p *plan) Run(inputs, outputs [][]float32) error {
	if err := engine.CheckRun(p.program, inputs, outputs); err != nil {
		return err
	}
	var current *ir.Node
	err := p.job(func() {
		const mostUploads = 256
		if len(p.uploads) > mostUploads {
			p.sync()
		}
		defer p.dropValues()
		p.device.onCopyStream(func() {
			for i, n := range p.program.Inputs {
				t := p.upload(inputs[i], n.Shape...)
				p.uploads = append(p.uploads, p.keep(t))
				p.store(n, t)
			}
		})
		for _, current = range p.nodes {
			p.step(current)
		}
		current = nil
		p.finish(outputs)
	})
	if err != nil && current != nil {
		return fmt.Errorf("%s: %w", current, err)
	}
	return err
}

func (p *plan) step(n *ir.Node) {
	for _, x := range n.Inputs {
		p.await(x)
	}
	switch n.Op {
	case ir.Input:
	case ir.Var:
		p.store(n, p.vars[n.Name].handle)
	case ir.Const:
		p.store(n, p.constants[n])
	case ir.Pick: // takes the reference over, so that the result is freed with its own last use
		results := p.values[n.Inputs[0].ID]
		p.values[n.ID], results[n.Output] = []handle{results[n.Output]}, 0
	default:
		p.store(n, p.compute(n)...)
	}
	p.release()
	for _, x := range n.Inputs {
		if p.lastUser[x.ID] == n {
			p.free(p.values[x.ID]...)
			p.values[x.ID] = nil
		}
	}
}

func (p *plan) store(n *ir.Node, results ...handle) {
	for _, t := range results {
		p.values[n.ID] = append(p.values[n.ID], p.keep(t))
	}
}

func (p *plan) await(n *ir.Node) {
	if wait := p.waits[n]; wait != nil {
		delete(p.waits, n)
		wait()
	}
}

func (p *plan) dropValues() {
	for id, results := range p.values {
		p.free(results...)
		p.values[id] = nil
	}
	clear(p.waits)
}

// finish hands out the results. Each gets memory of its own, since AdamW changes variables in place.
func (p *plan) finish(outputs [][]float32) {
	taken := map[*ir.Node]bool{}
	take := func(n *ir.Node) handle {
		p.await(n)
		if shared := taken[n] || !p.owned(n); shared {
			return p.clone(p.value(n))
		}
		taken[n] = true
		return p.contiguous(p.value(n))
	}
	for i, n := range p.program.Outputs {
		if t := take(n); outputs[i] != nil {
			p.unread = append(p.unread, output{variable{p.keep(t), n.Shape}, outputs[i]})
		}
	}
	for _, u := range p.program.Updates {
		p.assign(u.Name, take(u.Value), u.Value.Shape)
	}
}

// startAllReduce is asynchronous: it runs until something needs its result.
func (p *plan) startAllReduce(n *ir.Node) handle {
	t, size := p.value(n.Inputs[0]), ir.Size(n.Shape)
	if p.canOverwrite(n.Inputs[0], n) {
		t = p.contiguous(t)
	} else {
		t = p.clone(t)
	}
	if p.options.AllReduceOnDevice {
		p.synchronise()
		p.waits[n] = p.options.Reducer.StartAllReduce(p.memory(t, size))
		return t
	}
	host := make([]float32, size)
	p.transfer(t, host, n.Shape, false)
	wait := p.options.Reducer.StartAllReduce(host)
	p.waits[n] = func() {
		wait()
		p.transfer(p.value(n), host, n.Shape, true)
	}
	return t
}
