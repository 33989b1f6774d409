package platform

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/format/codecs"
	"github.com/stipple-ml/stipple/internal/format/video"
)

// A Finding is one line of stipple doctor.
type Finding struct{ Topic, Text string }

// Doctor says what this machine offers, and how to get the rest. With test, it also checks the GPU at length.
func Doctor(c *config.Config, test bool) (findings []Finding, err error) {
	add := func(topic, format string, args ...any) {
		findings = append(findings, Finding{topic, fmt.Sprintf(format, args...)})
	}
	add("machine", "%s/%s, threads: %d", runtime.GOOS, runtime.GOARCH, sysmem.Processors())
	if bytes := sysmem.Memory(); bytes > 0 {
		add("memory", "%s", sysmem.Format(float64(bytes)))
	}
	var sets []string
	for _, set := range kernel.Available() {
		sets = append(sets, set.Name)
	}
	add("native", "kernels for %s", strings.Join(sets, ", "))

	switch library, err := torch.Load(c.LibTorch); {
	case err != nil:
		add("torch", "%v", err)
	case len(library.MissingCUDA) > 0:
		add("torch", "%s for the CPU only, from %s: %s", library, library.Source, library.Path)
	default:
		add("torch", "%s with CUDA, from %s: %s", library, library.Source, library.Path)
	}
	if torch.GPUs().Absent != "" {
		add("GPU", "none: %s", torch.GPUs().Absent)
	}
	for i, gpu := range torch.GPUs().List {
		add("GPU", "cuda:%d, %s, compute capability %d.%d, %s, with a driver for CUDA %d.%d", i, gpu.Name, gpu.Major, gpu.Minor,
			sysmem.Format(float64(gpu.Memory)), torch.GPUs().Driver/1000, torch.GPUs().Driver%1000/10)
	}
	if mpi, err := cluster.Load(c.LibMPI); err != nil {
		add("MPI", "%v. One process needs none", err)
	} else {
		add("MPI", "%s: %s", mpi.Version, mpi.Path)
	}
	for _, library := range codecs.Libraries() {
		if version, err := library.Version(); err != nil {
			add(library.Name, "%v", err)
		} else {
			add(library.Name, "%s, for %s", version, library.Format)
		}
	}
	if ffmpeg, err := video.Find(); err != nil {
		add("ffmpeg", "%v", err)
	} else {
		add("ffmpeg", "%s, for video: %s", ffmpeg.Version, ffmpeg.Path)
	}

	p, err := chooseEngine(c)
	if err != nil {
		return findings, err
	}
	if test {
		p.report = func(topic, text string) { add("test of "+topic, "%s", text) }
	}
	hadGPU := p.gpu
	if err := p.open(c); err != nil {
		return findings, err
	}
	add("a run uses", "%s", strings.Join(append([]string{p.String()}, p.Notes...), "; "))
	if test && !hadGPU {
		add("test", "there is no GPU to test")
	} else if test {
		p.joinNCCL(c)
	}
	if hadGPU && !p.gpu {
		err = errors.New("the GPU does not work with this libtorch")
	} else if test && p.failed {
		err = errors.New("a part failed the test, and runs will do without it: please send this report")
	}
	return findings, p.Exit(err)
}
