// Package fakecuda runs tests of the GPU path on a machine with no GPU, over the stand-in libraries in src.
package fakecuda

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// Active reports whether this process has the stand-in.
func Active() bool { return dynlib.Supported() == nil && dynlib.Process.Symbol("fakeAdd") != 0 }

// Add changes one of the stand-in's numbers, and returns it. They are counts such as "launches", and faults such as "fail capture".
func Add(name string, amount int) int {
	text := append([]byte(name), 0)
	return int(dynlib.Process.Symbol("fakeAdd").Call(uintptr(unsafe.Pointer(&text[0])), uintptr(amount)))
}

// Inject switches a fault on until the test ends.
func Inject(t *testing.T, fault string, amount int) {
	Add(fault, amount)
	t.Cleanup(func() { Add(fault, -amount) })
}

// Count returns how much work adds to some counts.
func Count(work func(), names ...string) map[string]int {
	counts := map[string]int{}
	for _, name := range names {
		counts[name] = -Add(name, 0)
	}
	work()
	for _, name := range names {
		counts[name] += Add(name, 0)
	}
	return counts
}

// Enter reports whether the stand-in is loaded. If it is not, the test has now been run in a process that has it, and should return.
func Enter(t *testing.T, environment ...string) bool {
	if Active() {
		return true
	}
	command := exec.CommandContext(t.Context(), Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(append(os.Environ(), environment...), "LD_PRELOAD="+build(t), "XDG_CACHE_HOME="+t.TempDir())
	command.Stdout, command.Stderr = t.Output(), t.Output()
	if err := command.Run(); err != nil {
		t.Error(err)
	}
	return false
}

var (
	nvidias = regexp.MustCompile(`^(_*cuda|cu|cudnn|cublas|cublasLt)[A-Z]`)
	defined = regexp.MustCompile(`(?m)^(?:API [^(]*?|LAUNCHES\()(\w+)[()]`)
)

// build returns the path of the library, which is named as the driver is.
func build(t *testing.T) string {
	Needs(t, "c++")
	libtorch, _, err := torch.Find("")
	packages := filepath.Join(filepath.Dir(libtorch), "..", "..")
	headers, _ := fs.Glob(os.DirFS(packages), "nvidia/cu13/include/driver_types.h")
	if err != nil || headers == nil || runtime.GOOS != "linux" {
		Lacks(t, "pip install torch, in its build for CUDA 13")
	}
	source := Repository("internal/testutil/fakecuda/src")
	known := map[string]bool{}
	for _, match := range defined.FindAllStringSubmatch(string(Must(os.ReadFile(filepath.Join(source, "fakecuda.cpp")))), -1) {
		known[match[1]] = true
	}
	var stubs strings.Builder
	for _, name := range []string{"libtorch_cuda.so", "libc10_cuda.so", "libcaffe2_nvrtc.so"} {
		file := Must(elf.Open(filepath.Join(filepath.Dir(libtorch), name)))
		for _, symbol := range Must(file.DynamicSymbols()) {
			if symbol.Section == elf.SHN_UNDEF && nvidias.MatchString(symbol.Name) && !known[symbol.Name] {
				known[symbol.Name] = true
				fmt.Fprintf(&stubs, "int %s() { return 0; }\n", symbol.Name)
			}
		}
		file.Close()
	}
	library := filepath.Join(t.TempDir(), "libcuda.so.1")
	command := exec.CommandContext(t.Context(), "c++", "-std=c++17", "-shared", "-fPIC", "-w", "-Wl,-soname,libcuda.so.1,-Bsymbolic", "-o", library,
		"-I", source, "-I", filepath.Join(packages, filepath.Dir(headers[0])), filepath.Join(source, "fakecuda.cpp"), "-x", "c", "-")
	command.Stdin = strings.NewReader(stubs.String())
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return library
}
