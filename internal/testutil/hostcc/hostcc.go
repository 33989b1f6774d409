// Package hostcc builds generated GPU kernels for the CPU, so that tests can check their numbers without a GPU.
package hostcc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/engine/fusion"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

type compiler struct {
	folder string
	built  int
}

// New returns a value for [torch.Options.Compiler].
func New(t testing.TB) func(torch.Compiler) torch.Compiler {
	testenv.Needs(t, "c++")
	c := &compiler{folder: t.TempDir()}
	return func(torch.Compiler) torch.Compiler { return c }
}

func (c *compiler) Build(sources []string) (kernels []torch.Kernel, err error) {
	if len(sources) == 0 {
		return nil, nil
	}
	var all strings.Builder
	all.WriteString(fusion.Prelude)
	for i, source := range sources {
		// The blocks run backwards, as on a GPU they may run in any order.
		fmt.Fprintf(&all, "namespace k%d {\n%s}\nextern \"C\" void run%[1]d(int blocks, k%[1]d::Arguments* a) { while (blocks--) k%[1]d::fused(*a, blocks); }\n", i, source)
	}
	c.built++
	path := filepath.Join(c.folder, fmt.Sprint(c.built, ".so"))
	// A misaligned vector is a fault on a GPU, so it must be one here.
	command := exec.Command("c++", "-x", "c++", "-std=c++17", "-shared", "-fPIC", "-nostdlib", "-w", "-pipe", "-ffp-contract=off",
		"-fsanitize=alignment,signed-integer-overflow", "-fsanitize-undefined-trap-on-error", "-o", path, "-")
	command.Stdin = strings.NewReader(all.String())
	if out, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %.3000s", err, out)
	}
	library, err := dynlib.Open(path)
	for i := range sources {
		run := library.Symbol(fmt.Sprint("run", i))
		kernels = append(kernels, func(blocks int, addresses []uintptr) {
			run.Call(uintptr(blocks), uintptr(unsafe.Pointer(&addresses[0])))
		})
	}
	return kernels, err
}
