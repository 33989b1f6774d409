package torch

import (
	"fmt"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// A device is where tensors are.
type device struct {
	name  string
	kind  uintptr
	index int
}

// keepFreedMemory stops glibc from giving tensors' memory back after each step, only to
// fault it in again. That costs a tenth of a step on the CPU; CUDA has its own cache.
func (l *Library) keepFreedMemory() {
	const trimThreshold, topPad, mmapMax = -1, -2, -4
	if mallopt := l.so.Symbol("mallopt"); mallopt != 0 {
		for option, value := range map[int]uintptr{trimThreshold: 1<<31 - 1, topPad: 64 << 20, mmapMax: 0} {
			mallopt.Call(uintptr(option), value)
		}
	}
}

type cudaABI struct{ setDevice, lastError, streamFromPool, guardStream, unguardStream dynlib.Func }

func findCUDA(need func(string) dynlib.Func) cudaABI {
	return cudaABI{
		need("cudaSetDevice"), need("cudaGetLastError"), need("torch_get_cuda_stream_from_pool"),
		need("aoti_torch_create_cuda_stream_guard"), need("aoti_torch_delete_cuda_stream_guard"),
	}
}

// A gpu is an engine's state on a CUDA device. All work but NCCL's goes on one stream.
type gpu struct {
	GPU
	driver *api
	stream uintptr
	staging
	graphs graphPool
	nccl   *communicator // or nil
}

func (l *Library) openGPU(index int) *gpu {
	if status := int32(l.cuda.setDevice.Call(uintptr(index))); status != 0 {
		panic(failure{fmt.Errorf("selecting cuda:%d gave CUDA error %d: the driver may be too old for this libtorch", index, status)})
	}
	g := &gpu{GPU: GPUs().List[index]}
	g.driver, _ = openDriver() // GPUs has done so before
	// libtorch caches memory for each stream, so engines that follow each other share one.
	if l.streams[index] == 0 {
		var stream uintptr
		l.check("making a stream", l.cuda.streamFromPool.Call(0, uintptr(index), uintptr(unsafe.Pointer(&stream))))
		l.streams[index] = stream
	}
	g.stream = l.streams[index]
	return g
}

func (g *gpu) newEvent() uintptr {
	const disableTiming = 2
	return g.driver.create("cuEventCreate", disableTiming)
}

func (g *gpu) freeBytes() int64 {
	var total uintptr
	return int64(g.driver.create("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&total))))
}

// enter makes the engine's device, stream and settings current, until leave is called.
func (e *Engine) enter() (leave func()) {
	if e.gpu == nil {
		return func() {}
	}
	e.UseDevice()
	var guard uintptr
	e.check("changing streams", e.cuda.guardStream.Call(e.gpu.stream, uintptr(e.device.index), uintptr(unsafe.Pointer(&guard))))
	e.configure(convolutionTF32, e.options.TF32)
	for _, setter := range []string{productTF32, narrowSumsBF16, narrowSumsFP16} {
		e.configure(setter, false)
	}
	return func() { e.cuda.unguardStream.Call(guard) }
}

// UseDevice makes the engine's GPU current on the calling thread, which a reducer that touches its memory needs.
func (e *Engine) UseDevice() { e.cuda.setDevice.Call(uintptr(e.device.index)) }

// These methods of at::Context are outside the stable ABI.
const (
	globalContext   = "_ZN2at13globalContextEv"
	convolutionTF32 = "_ZN2at7Context17setAllowTF32CuDNNEb"
	productTF32     = "_ZN2at7Context18setAllowTF32CuBLASEb"
	narrowSumsBF16  = "_ZN2at7Context27setAllowBF16ReductionCuBLASEbb"
	narrowSumsFP16  = "_ZN2at7Context27setAllowFP16ReductionCuBLASEbb"
	cudnnBenchmark  = "_ZN2at7Context17setBenchmarkCuDNNEb"
)

// configure sets one of libtorch's switches, if this version has it.
func (l *Library) configure(setter string, on bool) {
	if now, known := l.switches[setter]; known && now == on {
		return
	}
	l.switches[setter] = on
	if context, set := l.so.Symbol(globalContext), l.so.Symbol(setter); context != 0 && set != 0 {
		set.Call(context.Call(), flag(on), flag(true)) // a second argument allows split-K
	} else if setter == convolutionTF32 && !on {
		dynlib.SetDefault("NVIDIA_TF32_OVERRIDE", "0") // which cuDNN reads when it starts
	}
}

func flag(on bool) uintptr {
	if on {
		return 1
	}
	return 0
}
