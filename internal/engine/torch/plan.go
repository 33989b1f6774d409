package torch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/fusion"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A plan knows when each value dies, so that it can be freed or overwritten.
type plan struct {
	*Engine
	*fusion.Schedule
	peakBytes float64

	constants   map[*ir.Node]handle // and the inputs, which are parts of inbox
	inbox       handle
	starts      []int // of each input in inbox, and then its end
	workspace   handle
	exchanges   map[*ir.Node]*exchange
	replaced    map[string]bool // variables
	fromLibrary map[*ir.Node]bool

	// By node ID.
	lastStep []int // that reads it; beyond all of them for a result
	users    []int
	viewed   []bool

	runs      int
	recording *recording

	// During a run.
	current   int // step, or -1
	values    [][]handle
	waits     map[*ir.Node]func()
	capturing *recording
}

// Compile implements [engine.Engine].
func (e *Engine) Compile(p *ir.Program) (engine.Plan, error) {
	p = lower.Decompose(p, func(n *ir.Node) bool {
		return n.Op == ir.StopGradient || n.Op == ir.AllReduce && e.options.Reducer == nil
	})
	later := e.options.Fusion && e.options.FuseAfter > 0 && len(p.Updates) == 0
	compiled, err := e.compile(p, e.options.Fusion && !later)
	if err != nil {
		return nil, err
	} else if later {
		return &tiered{compiled, p}, nil
	}
	return compiled, nil
}

func (e *Engine) compile(program *ir.Program, fused bool) (*plan, error) {
	shapes, err := e.variablesOf(program)
	if err != nil {
		return nil, err
	}
	p := &plan{
		Engine: e, peakBytes: lower.PeakBytes(program), constants: map[*ir.Node]handle{}, exchanges: map[*ir.Node]*exchange{},
		replaced: map[string]bool{}, fromLibrary: map[*ir.Node]bool{}, waits: map[*ir.Node]func(){},
	}
	if err := p.checkMemory(program); err != nil {
		return nil, err
	}
	if fused {
		p.Schedule = e.fuse(program)
	}
	if p.Schedule == nil {
		p.Schedule = unfused(program)
	}
	p.trackUses()
	e.plans[p] = true
	return p, e.job(func() {
		for name, shape := range shapes {
			if _, ok := e.vars[name]; !ok {
				e.vars[name] = variable{e.keep(e.zeros(float32Type, shape...)), shape}
			}
		}
		p.allocate()
	})
}

// variablesOf gives the shapes of the variables that a program reads or updates.
func (e *Engine) variablesOf(p *ir.Program) (map[string][]int, error) {
	shapes := map[string][]int{}
	for _, n := range p.Nodes() {
		if n.Op == ir.Input && !slices.Contains(p.Inputs, n) {
			return nil, fmt.Errorf("the program uses %s without listing it", n)
		} else if n.Op == ir.Var {
			shapes[n.Name] = n.Shape
		}
	}
	for _, u := range p.Updates {
		shapes[u.Name] = u.Value.Shape
	}
	for name, shape := range shapes {
		if v, ok := e.vars[name]; ok && !slices.Equal(v.shape, shape) {
			return nil, engine.CheckShape(name, v.shape, shape)
		}
	}
	return shapes, nil
}

// checkMemory refuses a program that cannot fit beside the variables. Otherwise the kernel might end the process without a word.
func (p *plan) checkMemory(program *ir.Program) error {
	need, memory := p.peakBytes, sysmem.Memory()
	for _, v := range p.vars {
		need += 4 * float64(ir.Size(v.shape))
	}
	for _, n := range program.Outputs {
		need += 4 * float64(ir.Size(n.Shape))
	}
	if p.gpu != nil {
		memory = p.gpu.Memory
	}
	return sysmem.Check("one pass", need, memory, engine.MemoryAdvice)
}

// allocate makes what lasts from run to run, and so keeps its address.
func (p *plan) allocate() {
	const alignment = 64 // floats; libraries have faster kernels for aligned operands
	p.starts = []int{0}
	for i, n := range p.Inputs {
		p.starts = append(p.starts, p.starts[i]+(ir.Size(n.Shape)+alignment-1)/alignment*alignment)
	}
	p.inbox = p.keep(p.empty(float32Type, p.starts[len(p.Inputs)]))
	for i, n := range p.Inputs {
		p.constants[n] = p.keep(p.reshape(p.op("narrow", p.inbox, 0, p.starts[i], ir.Size(n.Shape)), n.Shape...))
	}
	p.workspace = p.keep(p.zeros(float32Type, p.Workspace/4+1))
	for _, step := range p.Steps {
		if n := step.Node; n != nil && n.Op == ir.Const {
			p.constants[n] = p.keep(p.upload(n.Values, n.Shape...))
		} else if n != nil && resizesByMatrix(n) {
			matrices := resizeMatrices(n)
			p.constants[n] = p.keep(p.upload(matrices, len(matrices)))
		}
		p.release()
	}
}

func isView(op ir.Op) bool {
	return op == ir.Reshape || op == ir.Broadcast || op == ir.Permute || op == ir.Slice
}

func (p *plan) trackUses() {
	count := 0
	for _, n := range p.Nodes() {
		count = n.ID + 1
	}
	p.lastStep, p.users, p.viewed, p.values = make([]int, count), make([]int, count), make([]bool, count), make([][]handle, count)
	for i, step := range p.Steps {
		p.fromLibrary[step.Node] = true
		for _, x := range step.Reads {
			p.lastStep[x.ID], p.viewed[x.ID] = i, p.viewed[x.ID] || step.Node != nil && isView(step.Node.Op)
			p.users[x.ID]++
		}
	}
	for _, n := range p.Results() {
		if !p.fromLibrary[n] {
			n = fusion.Base(n)
		}
		p.lastStep[n.ID] = len(p.Steps)
		p.users[n.ID]++
	}
	for _, u := range p.Updates {
		p.replaced[u.Name] = true
	}
}

// owned reports whether a node has memory of its own, which no view shares.
func (p *plan) owned(n *ir.Node) bool {
	return len(n.Inputs) > 0 && (!isView(n.Op) || !p.fromLibrary[n]) && n.Op != ir.Reshape && !p.viewed[n.ID]
}

// canOverwrite reports whether user, the current step, may run in place on its input x.
func (p *plan) canOverwrite(x, user *ir.Node) bool {
	return p.owned(x) && p.lastStep[x.ID] == p.current && slices.Equal(x.Shape, user.Shape) && x.Type == user.Type && !isComparison(x) &&
		!slices.Contains(user.Inputs[slices.Index(user.Inputs, x)+1:], x)
}

// Close implements [engine.Plan].
func (p *plan) Close() {
	if p.plans[p] {
		delete(p.plans, p)
		_ = p.job(func() { // a device that has failed has said so before
			p.dropRecording()
			p.dropExchanges()
			p.free(append(slices.Collect(maps.Values(p.constants)), p.inbox, p.workspace)...)
		})
	}
}

// Run implements [engine.Plan].
func (p *plan) Run(inputs, outputs [][]float32) error {
	if err := engine.CheckRun(p.Program, inputs, outputs); err != nil {
		return err
	}
	run := p.runOnGPU
	if p.gpu == nil {
		run = p.runOnCPU
	}
	p.current = -1
	err := p.job(func() { run(inputs, outputs) })
	p.runs++
	if err != nil && p.current >= 0 {
		n := p.Steps[p.current].Node
		if n == nil {
			n = p.Steps[p.current].Kernel.Makes[0]
		}
		return fmt.Errorf("%s: %w", n, err)
	}
	return err
}
