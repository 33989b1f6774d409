package torch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/engine/fusion"
)

// CacheFolder holds what is kept about this machine's GPUs, or is empty if the user has no cache.
func CacheFolder() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "stipple", "gpu")
}

// kernelsPerModule share the cost of starting NVRTC, which its threads take turns at.
const kernelsPerModule = 8

// CompileKernels turns generated sources into modules for a compute capability, on all cores. It needs no GPU.
// The kernels of each module are named fused0, fused1 and so on.
func (l *Library) CompileKernels(sources []string, major, minor int) ([][]byte, error) {
	version := l.symbol("nvrtcVersion")
	if version == 0 {
		return nil, errors.New("this libtorch came without NVRTC")
	}
	var release [2]int32
	version.Call(uintptr(unsafe.Pointer(&release[0])), uintptr(unsafe.Pointer(&release[1])))
	// A value that two kernels both compute must come out the same in each, so products and sums fuse only where the source says.
	options := []string{fmt.Sprintf("--gpu-architecture=sm_%d%d", major, minor), "--std=c++17", "--fmad=false"}

	var modules []string
	for some := range slices.Chunk(sources, kernelsPerModule) {
		module := []string{fusion.Prelude}
		for i, source := range some {
			module = append(module, fmt.Sprintf("#undef fused\n#define fused fused%d\nnamespace kernel%[1]d {\n%s}\n", i, source))
		}
		modules = append(modules, strings.Join(module, ""))
	}
	binaries, errs := make([][]byte, len(modules)), make([]error, len(modules))
	var group sync.WaitGroup
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	for i, source := range modules {
		turns <- struct{}{}
		group.Go(func() {
			defer func() { <-turns }()
			errs[i] = catch(func() {
				binaries[i] = cached(fmt.Sprint(release, options, source), func() []byte { return l.compile(source, options) })
			})
		})
	}
	group.Wait()
	return binaries, cmp.Or(errs...)
}

// cached keeps a binary on disk after its checksum, since the driver would crash on a damaged one.
func cached(key string, build func() []byte) []byte {
	if CacheFolder() == "" {
		return build()
	}
	path := filepath.Join(CacheFolder(), fmt.Sprintf("%.16x.kernel", sha256.Sum256([]byte(key))))
	if file, err := os.ReadFile(path); err == nil && len(file) > sha256.Size {
		if sum := sha256.Sum256(file[sha256.Size:]); bytes.HasPrefix(file, sum[:]) {
			return file[sha256.Size:]
		}
	}
	binary := build()
	sum := sha256.Sum256(binary)
	_ = atomicfile.Publish(path, atomicfile.Text(string(sum[:])+string(binary))) // without it, the next run compiles again
	return binary
}

func (l *Library) compile(source string, options []string) []byte {
	nvrtc := &api{find: l.symbol, describe: func(status uintptr) string { return dynlib.String(l.symbol("nvrtcGetErrorString").Call(status)) }}
	var pin runtime.Pinner
	defer pin.Unpin()
	text := func(s string) uintptr {
		first := &append([]byte(s), 0)[0]
		pin.Pin(first)
		return uintptr(unsafe.Pointer(first))
	}
	program := nvrtc.create("nvrtcCreateProgram", text(source), text("fused.cu"), 0, 0, 0)
	defer func() { nvrtc.try("nvrtcDestroyProgram", uintptr(unsafe.Pointer(&program))) }()
	read := func(what string) []byte {
		var size uintptr
		nvrtc.call("nvrtcGet"+what+"Size", program, uintptr(unsafe.Pointer(&size)))
		content := make([]byte, size+1)
		nvrtc.call("nvrtcGet"+what, program, uintptr(unsafe.Pointer(&content[0])))
		return content
	}
	var list []uintptr
	for _, option := range options {
		list = append(list, text(option))
	}
	if nvrtc.try("nvrtcCompileProgram", program, uintptr(len(list)), uintptr(unsafe.Pointer(&list[0]))) != 0 {
		panic(failure{fmt.Errorf("NVRTC failed: %.1000s", strings.TrimSpace(dynlib.Text(read("ProgramLog"))))})
	}
	return read("CUBIN")
}

// An nvrtcCompiler is the [Compiler] for a GPU.
type nvrtcCompiler struct {
	*Engine
	modules []uintptr
}

func (c *nvrtcCompiler) Build(sources []string) (kernels []Kernel, err error) {
	g := c.gpu
	binaries, err := c.CompileKernels(sources, g.Major, g.Minor)
	if err != nil {
		return nil, err
	}
	err = catch(func() {
		var module uintptr
		for i := range sources {
			if i%kernelsPerModule == 0 {
				module = g.driver.create("cuModuleLoadData", uintptr(unsafe.Pointer(&binaries[i/kernelsPerModule][0])))
				c.modules = append(c.modules, module)
			}
			name := fmt.Appendf(nil, "fused%d\x00", i%kernelsPerModule)
			var function uintptr
			g.driver.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(&name[0])))
			kernels = append(kernels, func(blocks int, addresses []uintptr) {
				var pin runtime.Pinner
				pin.Pin(&addresses[0])
				defer pin.Unpin()
				parameter := uintptr(unsafe.Pointer(&addresses[0]))
				g.driver.call("cuLaunchKernel", function, uintptr(blocks), 1, 1, fusion.Threads, 1, 1, 0, g.stream, uintptr(unsafe.Pointer(&parameter)), 0)
			})
		}
	})
	return kernels, err
}

func (c *nvrtcCompiler) close() {
	for _, module := range c.modules {
		c.gpu.driver.try("cuModuleUnload", module)
	}
}
