package torch

import (
	"errors"
	"unsafe"
)

// A run is captured into CUDA graphs through at::cuda::CUDAGraph, which is outside the stable ABI. It is the only
// way to have libtorch's allocator keep the captured tensors' addresses to itself.
const (
	newGraph     = "_ZN2at4cuda9CUDAGraphC1Eb"
	deleteGraph  = "_ZN2at4cuda9CUDAGraphD1Ev"
	beginCapture = "_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode"
	endCapture   = "_ZN2at4cuda9CUDAGraph11capture_endEv"
	rawGraph     = "_ZN2at4cuda9CUDAGraph14raw_cuda_graphEv"
)

// graphBytes is several times the size of that class in any version so far.
const graphBytes = 1 << 14

// CanCapture says why this libtorch cannot make CUDA graphs, or gives nil.
func (l *Library) CanCapture() error {
	for _, name := range []string{newGraph, deleteGraph, beginCapture, endCapture, rawGraph} {
		if l.so.Symbol(name) == 0 {
			return errors.New("this libtorch lacks " + name)
		}
	}
	return nil
}

// A graphPool is the memory that an engine's graphs share. They never run at once, and their outputs are copied out at once.
type graphPool struct {
	id     uintptr
	graphs int
}

// A recording is a run that can be replayed: graphs, with the host's part in any all-reduces between them.
type recording struct {
	actions []func()
	objects []uintptr // at::cuda::CUDAGraph
	graphs  []uintptr // executable
	outputs []handle
	open    bool
}

// worthCapturing leaves out a run that is large beside the free memory, since a graph needs its own.
// The kernels of such a run last longer than their launches anyway.
func (p *plan) worthCapturing() bool {
	const margin, reserve = 4, 1 << 29
	return p.options.Graphs && p.runs == 1 && float64(p.gpu.freeBytes()) > margin*p.peakBytes+reserve
}

// capture records a run without making it. If that fails, the engine goes on without graphs.
func (p *plan) capture() {
	r := &recording{}
	p.capturing = r
	err := catch(func() {
		p.beginGraph()
		for _, t := range p.execute() {
			r.outputs = append(r.outputs, p.keep(t))
		}
		p.endGraph()
	})
	if err != nil && r.open {
		_ = catch(p.endGraph) // the first error is the cause
	}
	p.capturing, p.recording, p.current = nil, r, -1
	if err != nil {
		p.cuda.lastError.Call() // clears it
		p.dropRecording()
		p.options.Graphs = false
		p.warn("CUDA graphs", err)
	}
}

func (p *plan) beginGraph() {
	const keepGraph, relaxedMode = 1, 2
	pool, r := &p.gpu.graphs, p.capturing
	if pool.graphs == 0 { // libtorch refuses a pool that has had no user
		p.pools++
		pool.id = 1<<30 + p.pools
	}
	object := p.so.Symbol("calloc").Call(1, graphBytes)
	p.so.Symbol(newGraph).Call(object, keepGraph)
	p.so.Symbol(beginCapture).Call(object, 0, pool.id, relaxedMode)
	pool.graphs, r.objects, r.open = pool.graphs+1, append(r.objects, object), true
	if p.options.Reducer != nil { // libtorch warns of an empty graph, as between two all-reduces
		p.gpu.driver.call("cuMemsetD32Async", p.address(p.workspace), 0, 1, p.gpu.stream)
	}
}

// endGraph lets libtorch see only a sound capture, since its exception would end the process.
func (p *plan) endGraph() {
	const active, autoFree = 1, 1
	r, driver := p.capturing, p.gpu.driver
	object := r.objects[len(r.objects)-1]
	r.open = false
	var status int32
	driver.try("cuStreamIsCapturing", p.gpu.stream, uintptr(unsafe.Pointer(&status)))
	if status != active {
		var none uintptr
		driver.try("cuStreamEndCapture", p.gpu.stream, uintptr(unsafe.Pointer(&none)))
		r.objects = r.objects[:len(r.objects)-1] // the allocator still refers to it
		panic(failure{errors.New("an operation cannot be captured")})
	}
	p.so.Symbol(endCapture).Call(object)
	graph := driver.create("cuGraphInstantiateWithFlags", p.so.Symbol(rawGraph).Call(object), autoFree)
	r.graphs = append(r.graphs, graph)
	r.actions = append(r.actions, func() { driver.call("cuGraphLaunch", graph, p.gpu.stream) })
}

// onHost does something that no graph can hold, now or in each replay. It may not use handles.
func (p *plan) onHost(action func()) {
	if p.capturing == nil {
		action()
		return
	}
	p.endGraph()
	p.capturing.actions = append(p.capturing.actions, action)
	p.beginGraph()
}

func (p *plan) dropRecording() {
	r := p.recording
	if r == nil {
		return
	}
	p.recording = nil
	p.gpu.driver.try("cuStreamSynchronize", p.gpu.stream)
	p.free(r.outputs...)
	for _, graph := range r.graphs {
		p.gpu.driver.try("cuGraphExecDestroy", graph)
	}
	for _, object := range r.objects {
		p.so.Symbol(deleteGraph).Call(object)
		p.so.Symbol("free").Call(object)
		p.gpu.graphs.graphs--
	}
}
