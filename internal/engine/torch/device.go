package torch

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// A device is all that differs between the CPU and a GPU. Everything outside this
// file runs alike on both.
type device struct {
	name  string
	kind  uintptr
	index int
	// impreciseMeans is set where batch norm adds its pixels one by one, which loses digits that its gradient needs.
	impreciseMeans bool
	// enter makes the device current on the calling thread.
	enter func()
	// onCopyStream runs uploads on a side stream, so that they do not wait for the work that is queued.
	// What they allocate must be kept until that work is done.
	onCopyStream func(upload func())
	fusedAttention
}

// A fusedAttention is a device's scaled dot-product attention (SDPA), on [batch, heads, tokens, width].
type fusedAttention interface {
	sdpa(c *caller, q, k, v handle, scale float64) (y, logSumExp handle)
	sdpaBackward(c *caller, dy, q, k, v, y, logSumExp handle, scale float64) []handle
}

type cpuFlashAttention struct{}

func (cpuFlashAttention) sdpa(c *caller, q, k, v handle, scale float64) (y, logSumExp handle) {
	results := c.ops(2, "_scaled_dot_product_flash_attention_for_cpu", q, k, v, 0.0, false, nil, optional{scale})
	return results[0], results[1]
}

func (cpuFlashAttention) sdpaBackward(c *caller, dy, q, k, v, y, logSumExp handle, scale float64) []handle {
	return c.ops(3, "_scaled_dot_product_flash_attention_for_cpu_backward", dy, q, k, v, y, logSumExp, 0.0, false, nil, optional{scale})
}

// cudaEfficientAttention uses the memory-efficient kernel, the one that takes float32 as well.
type cudaEfficientAttention struct{}

func (cudaEfficientAttention) sdpa(c *caller, q, k, v handle, scale float64) (y, logSumExp handle) {
	results := c.ops(4, "_scaled_dot_product_efficient_attention", q, k, v, nil, true, 0.0, false, optional{scale})
	return results[0], results[1]
}

func (cudaEfficientAttention) sdpaBackward(c *caller, dy, q, k, v, y, logSumExp handle, scale float64) []handle {
	var noBias handle
	c.check("making an absent tensor", c.undefined.Call(uintptr(unsafe.Pointer(&noBias))))
	seed := c.empty(int64Type) // only dropout reads it
	return c.ops(4, "_scaled_dot_product_efficient_attention_backward", dy, q, k, v, c.adopt(noBias), y, logSumExp, seed, seed,
		0.0, []bool{true, true, true, false}, false, optional{scale})[:3]
}

func (l *Library) cpu() device {
	return device{name: "cpu", kind: l.cpuType, impreciseMeans: true, enter: func() {}, onCopyStream: func(upload func()) { upload() }, fusedAttention: cpuFlashAttention{}}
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

type cudaABI struct{ setDevice, streamFromPool, guardStream, unguardStream dynlib.Func }

func findCUDA(need func(string) dynlib.Func) cudaABI {
	return cudaABI{
		need("cudaSetDevice"), need("torch_get_cuda_stream_from_pool"),
		need("aoti_torch_create_cuda_stream_guard"), need("aoti_torch_delete_cuda_stream_guard"),
	}
}

func (l *Library) gpu(index int) device {
	d := device{name: fmt.Sprintf("cuda:%d, %s", index, GPUs().Names[index]), kind: l.cudaType, index: index, fusedAttention: cudaEfficientAttention{}}
	d.enter = func() { l.cuda.setDevice.Call(uintptr(index)) }
	if status := int32(l.cuda.setDevice.Call(uintptr(index))); status != 0 {
		panic(failure{fmt.Errorf("selecting cuda:%d gave CUDA error %d: the driver may be too old for this libtorch", index, status)})
	}
	var stream uintptr
	l.check("making a stream", l.cuda.streamFromPool.Call(0, uintptr(index), uintptr(unsafe.Pointer(&stream))))
	d.onCopyStream = func(upload func()) {
		var guard uintptr
		l.check("changing streams", l.cuda.guardStream.Call(stream, uintptr(index), uintptr(unsafe.Pointer(&guard))))
		defer l.cuda.unguardStream.Call(guard)
		upload()
	}
	return d
}

// Devices is what NVIDIA's driver reports.
type Devices struct {
	Names  []string
	Majors []int    // of their compute capabilities
	IDs    []string // on the PCI bus, which hiding other GPUs does not change
	Memory []int64  // bytes
	Absent string   // why there are none
}

// GPUs asks the driver, which is quick and needs no libtorch.
var GPUs = sync.OnceValue(func() (found Devices) {
	driver, err := dynlib.Open("libcuda.so.1")
	if err != nil {
		return Devices{Absent: "there is no NVIDIA driver (libcuda.so.1 did not load)"}
	}
	const noDevice = 100
	var count int32
	status := int32(driver.Symbol("cuInit").Call(0))
	if status == 0 {
		status = int32(driver.Symbol("cuDeviceGetCount").Call(uintptr(unsafe.Pointer(&count))))
	}
	if status != 0 && status != noDevice {
		return Devices{Absent: fmt.Sprintf("the NVIDIA driver gave error %d: try nvidia-smi", status)}
	} else if count == 0 {
		return Devices{Absent: "the NVIDIA driver sees no GPU: check CUDA_VISIBLE_DEVICES"}
	}
	for i := range count {
		const majorAttribute = 75
		var id, major int32
		name := make([]byte, 256)
		driver.Symbol("cuDeviceGet").Call(uintptr(unsafe.Pointer(&id)), uintptr(i))
		driver.Symbol("cuDeviceGetName").Call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), uintptr(id))
		driver.Symbol("cuDeviceGetAttribute").Call(uintptr(unsafe.Pointer(&major)), majorAttribute, uintptr(id))
		found.Names, found.Majors = append(found.Names, dynlib.Text(name)), append(found.Majors, int(major))
		driver.Symbol("cuDeviceGetPCIBusId").Call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), uintptr(id))
		var bytes int64
		driver.Symbol("cuDeviceTotalMem_v2").Call(uintptr(unsafe.Pointer(&bytes)), uintptr(id))
		found.Memory = append(found.Memory, bytes)
		found.IDs = append(found.IDs, dynlib.Text(name))
	}
	return found
})
