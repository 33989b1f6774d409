package torch

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
)

// An api calls the functions of a C library by name, on one thread at a time. They return 0 for success.
type api struct {
	find      func(name string) dynlib.Func
	describe  func(status uintptr) string
	functions map[string]dynlib.Func
}

// has reports whether the library has a function.
func (a *api) has(name string) bool {
	if a.functions == nil {
		a.functions = map[string]dynlib.Func{}
	}
	if a.functions[name] == 0 {
		a.functions[name] = a.find(name)
	}
	return a.functions[name] != 0
}

// try returns the status.
//
//go:uintptrescapes
func (a *api) try(name string, args ...uintptr) uintptr {
	if !a.has(name) {
		panic(failure{fmt.Errorf("%s was not found: upgrade the NVIDIA driver and libtorch", name)})
	}
	return uintptr(uint32(a.functions[name].Call(args...)))
}

// call ends the job if the function fails.
//
//go:uintptrescapes
func (a *api) call(name string, args ...uintptr) {
	if status := a.try(name, args...); status != 0 {
		panic(failed(name, a.describe(status)))
	}
}

// create calls a function whose first argument receives what it makes.
//
//go:uintptrescapes
func (a *api) create(name string, args ...uintptr) uintptr {
	var made [1]uintptr
	var all [5]uintptr // C ignores the surplus
	copy(all[:], args)
	a.call(name, uintptr(unsafe.Pointer(&made)), all[0], all[1], all[2], all[3], all[4])
	return made[0]
}

// openDriver loads NVIDIA's driver API.
func openDriver() (*api, error) {
	library, err := dynlib.Open("libcuda.so.1")
	return &api{find: library.Symbol, describe: func(status uintptr) string {
		var text uintptr
		library.Symbol("cuGetErrorString").Call(status, uintptr(unsafe.Pointer(&text)))
		return fmt.Sprintf("%s (CUDA error %d)", dynlib.String(text), status)
	}}, err
}

// A GPU is what NVIDIA's driver says of a device.
type GPU struct {
	Name         string
	Major, Minor int    // its compute capability
	ID           string // on the PCI bus, which hiding other GPUs does not change
	Memory       int64  // bytes
}

// Devices is what NVIDIA's driver reports.
type Devices struct {
	List   []GPU
	Driver int    // the newest CUDA that it serves, such as 13000
	Absent string // why there are none
}

// GPUs asks the driver, which is quick and needs no libtorch.
var GPUs = sync.OnceValue(func() (found Devices) {
	driver, err := openDriver()
	if err != nil {
		return Devices{Absent: "there is no NVIDIA driver (libcuda.so.1 did not load)"}
	}
	const noDevice, majorAttribute, minorAttribute = 100, 75, 76
	status, count := driver.try("cuInit", 0), uintptr(0)
	if status != 0 && status != noDevice {
		return Devices{Absent: fmt.Sprintf("the NVIDIA driver gave error %d: try nvidia-smi", status)}
	}
	err = catch(func() {
		if status == 0 {
			count, found.Driver = driver.create("cuDeviceGetCount"), int(driver.create("cuDriverGetVersion"))
		}
		for i := range count {
			device := driver.create("cuDeviceGet", i)
			text := func(function string) string {
				buffer := make([]byte, 256)
				driver.call(function, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), device)
				return dynlib.Text(buffer)
			}
			found.List = append(found.List, GPU{
				Name: text("cuDeviceGetName"), ID: text("cuDeviceGetPCIBusId"), Memory: int64(driver.create("cuDeviceTotalMem_v2", device)),
				Major: int(driver.create("cuDeviceGetAttribute", majorAttribute, device)),
				Minor: int(driver.create("cuDeviceGetAttribute", minorAttribute, device)),
			})
		}
	})
	if err != nil {
		return Devices{Absent: fmt.Sprintf("%v: try nvidia-smi", err)}
	} else if count == 0 {
		return Devices{Absent: "the NVIDIA driver sees no GPU: check CUDA_VISIBLE_DEVICES"}
	}
	return found
})
