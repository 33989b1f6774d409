// Package torch is the engine for GPUs. It runs a program node by node on the user's
// own libtorch, loaded at run time. libtorch's autograd is not used.
package torch

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// CPU is the value of [Options.GPU] for using none.
const CPU = -1

// Options configure an engine.
type Options struct {
	GPU     int
	Threads int
	Reducer engine.Reducer
	// AllReduceOnDevice hands the reducer the device's own memory, as CUDA-aware MPI allows, and not a copy on the host.
	AllReduceOnDevice bool
}

// Engine implements [engine.Engine]. Its runs only queue work on a GPU.
type Engine struct {
	caller
	options Options
	vars    map[string]variable
	plans   map[*plan]bool
	scalars map[scalar]handle

	// Until the next Sync.
	unread  []output
	uploads []handle
}

type variable struct {
	handle
	shape []int
}

type output struct {
	variable
	to []float32
}

type scalar struct {
	value float64
	dtype
}

// New opens a device.
func New(l *Library, o Options) (*Engine, error) {
	if gpus := GPUs; o.GPU != CPU {
		switch {
		case len(gpus().Names) == 0:
			return nil, fmt.Errorf("no GPU can be used: %s", gpus().Absent)
		case o.GPU >= len(gpus().Names):
			return nil, fmt.Errorf("there is no cuda:%d: this machine has %d GPUs, counted from 0", o.GPU, len(gpus().Names))
		case len(l.MissingCUDA) > 0:
			return nil, fmt.Errorf("%s was built without CUDA: %s", l.Path, Advice)
		}
	}
	e := &Engine{
		caller:  caller{Library: l, device: l.cpu(), names: map[string][]byte{}},
		options: o, vars: map[string]variable{}, plans: map[*plan]bool{}, scalars: map[scalar]handle{},
	}
	return e, e.job(func() {
		if o.GPU != CPU {
			e.device = l.gpu(o.GPU)
		} else {
			l.keepFreedMemory()
		}
		e.options.Threads = l.setThreads(o.Threads)
	})
}

// setThreads returns the number that libtorch then has.
func (l *Library) setThreads(n int) int {
	var now uint32
	ask := func() { l.check("counting threads", l.numThreads.Call(uintptr(unsafe.Pointer(&now)))) }
	ask() // libtorch sets its own default at the first question, which must not come later
	for _, set := range []dynlib.Func{l.setOpenMPThreads, l.setMKLThreads} {
		if set != 0 && n > 0 {
			set.Call(uintptr(n))
		}
	}
	ask()
	return int(now)
}

// job runs on the library's thread, and frees its temporary tensors.
func (e *Engine) job(work func()) error {
	return e.do(func() {
		defer e.release()
		e.device.enter()
		work()
	})
}

func (e *Engine) String() string {
	return fmt.Sprintf("torch (%s on %s, threads: %d)", e.Library, e.device.name, e.options.Threads)
}

// UseDevice makes the engine's device current on the calling thread, which a reducer
// that touches its memory needs.
func (e *Engine) UseDevice() { e.device.enter() }

// Set implements [engine.Engine].
func (e *Engine) Set(name string, value tensor.Tensor) error {
	if old, ok := e.vars[name]; ok {
		if err := engine.CheckShape(name, old.shape, value.Shape); err != nil {
			return err
		}
	}
	return e.job(func() { e.assign(name, e.upload(value.Values, value.Shape...), value.Shape) })
}

// assign takes a dense tensor that nothing else refers to.
func (e *Engine) assign(name string, t handle, shape []int) {
	old := e.vars[name].handle
	e.vars[name] = variable{e.keep(t), shape}
	e.free(old)
}

// Get implements [engine.Engine].
func (e *Engine) Get(name string) (tensor.Tensor, error) {
	v, ok := e.vars[name]
	if !ok {
		return tensor.Tensor{}, fmt.Errorf("there is no variable %s", name)
	}
	t := tensor.Tensor{Shape: slices.Clone(v.shape), Values: make([]float32, ir.Size(v.shape))}
	return t, e.job(func() { e.transfer(v.handle, t.Values, v.shape, false) })
}

// Sync implements [engine.Engine].
func (e *Engine) Sync() error { return e.job(e.sync) }

func (e *Engine) sync() {
	e.synchronise()
	for _, o := range e.unread {
		e.transfer(o.handle, o.to, o.shape, false)
	}
	e.dropPending()
}

// synchronise waits for the device, as torch.cuda.synchronize does, by reading from it.
func (e *Engine) synchronise() { e.transfer(e.scalar(0, float32Type), make([]float32, 1), nil, false) }

func (e *Engine) dropPending() {
	for _, o := range e.unread {
		e.free(o.handle)
	}
	e.free(e.uploads...)
	e.unread, e.uploads = nil, nil
}

// scalar returns a constant that the engine keeps. Those of integer types may have 48 bits.
func (e *Engine) scalar(value float64, t dtype) handle {
	key := scalar{value, t}
	if e.scalars[key] == 0 {
		high := float32(value)
		wide := e.addScaled(e.to(e.upload([]float32{high}), float64Type), e.upload([]float32{float32(value - float64(high))}), 1)
		e.scalars[key] = e.keep(e.to(wide, t))
	}
	return e.scalars[key]
}

// Close implements [engine.Engine].
func (e *Engine) Close() {
	for p := range e.plans {
		p.Close()
	}
	_ = e.job(e.synchronise) // a device that has failed has said so before
	_ = e.job(func() {
		e.dropPending()
		for _, v := range e.vars {
			e.free(v.handle)
		}
		for _, t := range e.scalars {
			e.free(t)
		}
	})
	e.vars, e.scalars = nil, nil
}
