// Package native is the embedded CPU engine. It compiles a program into a graph of
// steps over one planned arena, and runs their tasks on a thread pool.
//
// It is deterministic. Reductions are split by shape alone, and partial sums are added in a fixed
// order, so on one instruction set the results have the same bits for any number of threads.
package native

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Options configure an engine. The zero value is the fastest choice.
type Options struct {
	Threads        int
	InstructionSet string // see [kernel.Select]
	Reducer        engine.Reducer
}

// Engine implements [engine.Engine].
type Engine struct {
	kernels *kernel.Set
	pool    *threadPool
	reducer engine.Reducer
	arena   arena
	store   store
	memory  int64 // bytes, or 0 if unknown
	vars    map[string]tensor.Tensor
	profile Profile
	ceiling *Ceiling
	// storesWide keeps bfloat16 as float32, for tests to compare with.
	storesWide bool
}

// New starts an engine's threads.
func New(o Options) (*Engine, error) {
	kernels, err := kernel.Select(o.InstructionSet)
	if err != nil {
		return nil, err
	}
	return start(kernels, o), nil
}

func start(kernels *kernel.Set, o Options) *Engine {
	// More threads than processors would only wait for each other.
	if o.Threads <= 0 || o.Threads > runtime.GOMAXPROCS(0) {
		o.Threads = runtime.GOMAXPROCS(0)
	}
	return &Engine{
		kernels: kernels, reducer: o.Reducer, pool: newPool(o.Threads, kernels),
		memory: sysmem.Memory(), vars: map[string]tensor.Tensor{},
	}
}

func (e *Engine) String() string {
	return fmt.Sprintf("native (%s, threads: %d)", e.kernels.Name, len(e.pool.workers))
}

// MultipliesBF16 reports whether GEMMs in bfloat16 are quicker than in float32.
func (e *Engine) MultipliesBF16() bool { return e.kernels.HasBF16() }

// Set implements [engine.Engine].
func (e *Engine) Set(name string, value tensor.Tensor) error {
	storage, err := e.variable(name, value.Shape)
	copy(storage, value.Values)
	return err
}

// Get implements [engine.Engine].
func (e *Engine) Get(name string) (tensor.Tensor, error) {
	v, ok := e.vars[name]
	if !ok {
		return v, fmt.Errorf("there is no variable %s", name)
	}
	return tensor.Tensor{Shape: slices.Clone(v.Shape), Values: slices.Clone(v.Values)}, nil
}

func (e *Engine) variable(name string, shape []int) ([]float32, error) {
	v, ok := e.vars[name]
	if !ok {
		values, err := e.store.take(ir.Size(shape))
		if err != nil {
			return nil, fault.Input("reserving memory for %s: %w: choose a smaller model; or, %s", name, err, engine.MemoryAdvice)
		}
		v = tensor.Tensor{Shape: slices.Clone(shape), Values: values}
		e.vars[name] = v
	}
	if err := engine.CheckShape(name, v.Shape, shape); err != nil {
		return nil, err
	}
	return v.Values, nil
}

// Sync implements [engine.Engine]. Runs have finished when they return.
func (e *Engine) Sync() error { return nil }

// Close implements [engine.Engine].
func (e *Engine) Close() {
	e.pool.close()
	e.arena.release()
	e.store.release()
	e.vars = nil
}

// A plan is a compiled program.
type plan struct {
	engine  *Engine
	program *ir.Program
	steps   []*step
	graph   *taskGraph
	buffers []*buffer
	inputs  []*buffer
	outputs []view

	floats, scratch int // needed in the arena, and by each worker
	boundTo         int // the generation of the arena that the buffers point into
}

// Run implements [engine.Plan].
func (p *plan) Run(inputs, outputs [][]float32) error {
	if err := engine.CheckRun(p.program, inputs, outputs); err != nil {
		return err
	}
	if p.engine.vars == nil {
		return errors.New("the engine is closed")
	}
	if err := p.bind(); err != nil {
		return err
	}
	for i, b := range p.inputs {
		b.data = inputs[i]
	}
	switch e := p.engine; {
	case e.ceiling != nil:
		e.pool.asWorker(func(w *worker) { e.ceiling.measure(p, w) })
	case e.profile != nil:
		e.profile.record(e.pool, p.steps)
	default:
		e.pool.run(p.graph)
	}
	for i, v := range p.outputs {
		copy(outputs[i], v.data())
	}
	for _, b := range p.inputs {
		b.data = nil
	}
	return nil
}

// Close implements [engine.Plan]. A plan has no memory but Go's.
func (p *plan) Close() {}

// bind points the buffers into the arena, which another plan may have replaced.
func (p *plan) bind() error {
	a, workers, scratch := &p.engine.arena, p.engine.pool.workers, roundUp(p.scratch, lineFloats)
	if err := a.reserve(len(workers)*scratch + p.floats); err != nil {
		return err
	}
	for i, w := range workers {
		w.scratch = a.floats[i*scratch:][:scratch:scratch]
	}
	if p.boundTo == a.generation {
		return nil
	}
	p.boundTo = a.generation
	for _, b := range p.buffers {
		if root := b.root(); root.external {
			b.data = root.data
		} else {
			b.data = a.floats[len(workers)*scratch+root.offset:][:b.floats():b.floats()]
		}
	}
	return nil
}
