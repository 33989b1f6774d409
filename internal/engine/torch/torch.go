// Package torch is the engine for GPUs. It runs a program on the user's own libtorch, loaded at run time,
// and on kernels from package fusion. libtorch's autograd is not used.
package torch

import (
	"fmt"
	"slices"
	"strings"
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
	// AllReduceOnDevice hands the reducer the GPU's own memory, as CUDA-aware MPI allows, and not a copy on the host.
	AllReduceOnDevice bool

	// TF32 lets a GPU round the inputs of float32 convolutions and linear layers to 10 bits.
	TF32 bool
	// Autotune lets cuDNN time its algorithms for the convolutions of training.
	Autotune bool
	// Graphs replays each program as a CUDA graph, from its second run on.
	Graphs bool
	// Fusion generates kernels. On the CPU it needs a Compiler.
	Fusion bool
	// FuseAfter is how often a program that updates nothing runs before it is fused.
	FuseAfter int
	// Compiler, if set, is given NVRTC's, or nil on the CPU, and returns the one to use.
	Compiler func(Compiler) Compiler
	// Warn, if set, hears of a feature that has failed and been turned off.
	Warn func(message string)
}

// Engine implements [engine.Engine]. Its runs only queue work on a GPU.
type Engine struct {
	caller
	options  Options
	gpu      *gpu // nil on the CPU
	vars     map[string]variable
	plans    map[*plan]bool
	scalars  map[scalar]handle
	compiler Compiler
	nvrtc    nvrtcCompiler
	kernels  map[string]Kernel // by source
}

type variable struct {
	handle
	shape []int
}

type scalar struct {
	value float64
	dtype
}

// New opens a device, and runs a kernel on it.
func New(l *Library, o Options) (*Engine, error) {
	if gpus := GPUs; o.GPU != CPU {
		switch {
		case len(gpus().List) == 0:
			return nil, fmt.Errorf("no GPU can be used: %s", gpus().Absent)
		case o.GPU >= len(gpus().List):
			return nil, fmt.Errorf("there is no cuda:%d: this machine has %d GPUs, counted from 0", o.GPU, len(gpus().List))
		case len(l.MissingCUDA) > 0:
			return nil, fmt.Errorf("%s was built without CUDA: %s", l.Path, Advice)
		}
	}
	e := &Engine{
		caller:  caller{Library: l, device: device{name: "cpu", kind: l.cpuType}, names: map[string][]byte{}},
		options: o, vars: map[string]variable{}, plans: map[*plan]bool{}, scalars: map[scalar]handle{}, kernels: map[string]Kernel{},
	}
	e.nvrtc.Engine = e
	err := e.do(func() {
		e.options.Threads = l.setThreads(o.Threads)
		if o.GPU == CPU {
			l.keepFreedMemory()
			return
		}
		e.gpu, e.compiler = l.openGPU(o.GPU), &e.nvrtc
		e.device = device{fmt.Sprintf("cuda:%d, %s", o.GPU, e.gpu.Name), l.cudaType, o.GPU}
	})
	if err != nil {
		return nil, err
	}
	if o.Compiler != nil {
		e.compiler = o.Compiler(e.compiler)
	}
	e.options.Fusion, e.options.Graphs = o.Fusion && e.compiler != nil, o.Graphs && e.gpu != nil && l.CanCapture() == nil
	if err := e.job(func() { e.transfer(e.scalar(0, float32Type), make([]float32, 1), nil, false) }); err != nil {
		return nil, fmt.Errorf("%s cannot run on %s, for which it may be too old or too new: %w", l, e.device.name, err)
	}
	return e, nil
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
		defer e.enter()()
		defer e.release()
		work()
	})
}

func (e *Engine) warn(feature string, err error) {
	if e.options.Warn != nil {
		e.options.Warn(fmt.Sprintf("going on without %s, which is slower: %v", feature, err))
	}
}

func (e *Engine) String() string {
	var features strings.Builder
	for i, on := range []bool{e.options.Fusion, e.options.Graphs, e.gpu != nil && e.gpu.nccl != nil} {
		if on {
			features.WriteString([]string{", fusion", ", graphs", ", NCCL"}[i])
		}
	}
	return fmt.Sprintf("torch (%s on %s%s, threads: %d)", e.Library, e.device.name, &features, e.options.Threads)
}

// Set implements [engine.Engine].
func (e *Engine) Set(name string, value tensor.Tensor) error {
	old, known := e.vars[name]
	if known {
		if err := engine.CheckShape(name, old.shape, value.Shape); err != nil {
			return err
		}
	}
	return e.job(func() {
		e.sync()
		if known {
			e.transfer(old.handle, value.Values, value.Shape, true)
		} else {
			e.vars[name] = variable{e.keep(e.upload(value.Values, value.Shape...)), value.Shape}
		}
	})
}

// Get implements [engine.Engine].
func (e *Engine) Get(name string) (tensor.Tensor, error) {
	v, ok := e.vars[name]
	if !ok {
		return tensor.Tensor{}, fmt.Errorf("there is no variable %s", name)
	}
	t := tensor.Tensor{Shape: slices.Clone(v.shape), Values: make([]float32, ir.Size(v.shape))}
	return t, e.job(func() {
		e.sync()
		e.transfer(v.handle, t.Values, v.shape, false)
	})
}

// Sync implements [engine.Engine].
func (e *Engine) Sync() error { return e.job(e.sync) }

func (e *Engine) sync() {
	if e.gpu != nil {
		e.gpu.landAll()
	}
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
	_ = e.Sync() // a device that has failed has said so before
	for p := range e.plans {
		p.Close()
	}
	_ = e.job(func() {
		for _, v := range e.vars {
			e.free(v.handle)
		}
		for _, t := range e.scalars {
			e.free(t)
		}
		if e.gpu != nil {
			e.gpu.closeNCCL()
			e.gpu.closeStaging()
			e.nvrtc.close()
		}
	})
	e.vars, e.scalars, e.nvrtc.modules = nil, nil, nil
}
