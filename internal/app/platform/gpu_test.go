package platform

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/engine/selfcheck"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/fakecuda"
	"github.com/stipple-ml/stipple/internal/testutil/hostcc"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

var small = selfcheck.Trial{Type: ir.BFloat16, Side: 16, Steps: 4}

func settings(given ...string) *config.Config { return Must(config.Parse("the test", "", given...)) }

// A miscompiler gets the gradient of ReLU wrong.
type miscompiler struct {
	torch.Compiler
	builds *int
}

func (c miscompiler) Build(sources []string) ([]torch.Kernel, error) {
	*c.builds++
	var wrong []string
	for _, source := range sources {
		wrong = append(wrong, strings.ReplaceAll(source, " <= 0 ? 0 :", " < 0 ? 0 :"))
	}
	return c.Compiler.Build(wrong)
}

func TestAWrongKernelIsCaughtAndTrainingGoesOnWithout(t *testing.T) {
	if _, err := torch.Load(""); err != nil {
		Lacks(t, "%v", err)
	}
	right := func(c torch.Compiler) torch.Compiler { return c }
	if Device() == "cpu" {
		right = hostcc.New(t)
	}
	defer func() { KernelCompiler = nil }()
	open := func() *Platform {
		p := Must(Open(settings("engine=torch", "device="+Device())))
		t.Cleanup(p.Close)
		return p
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	KernelCompiler = right
	if p := open(); len(p.Notes) > 0 || !strings.Contains(p.String(), "fusion") {
		t.Errorf("with the right kernels: %s, %q", p, p.Notes)
	}

	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	builds := 0
	KernelCompiler = func(c torch.Compiler) torch.Compiler { return miscompiler{right(c), &builds} }
	reference := Must(native.New(native.Options{}))
	defer reference.Close()
	for _, cached := range []bool{false, true} {
		builds = 0
		p := open()
		if len(p.Notes) != 1 || !strings.Contains(p.Notes[0], "gpu.fusion is off") || cached != (builds == 0) {
			t.Errorf("cached: %v; %d builds, and notes %q", cached, builds, p.Notes)
		}
		trial := selfcheck.Trial{Side: 16, Steps: 3}
		if difference := selfcheck.Difference(Must(trial.Train(p.Engine, 1)), Must(trial.Train(reference, 1))); difference > trial.Tolerance() {
			t.Errorf("training then differs by %g", difference)
		}
	}
}

func onStandIn(t *testing.T, given ...string) *Platform {
	p := Must(Open(settings(append(given, "device=cuda", "gpu.check=false")...)))
	t.Cleanup(p.Close)
	return p
}

func wantText(t *testing.T, got any, want string) {
	t.Helper()
	if text := strings.Join(strings.Fields(fmt.Sprint(got)), " "); !strings.Contains(text, want) {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestFaultsOnTheStandIn(t *testing.T) {
	if !fakecuda.Enter(t) {
		return
	}
	t.Run("a GPU that computes nonsense is not used", func(t *testing.T) {
		p := Must(Open(settings()))
		defer p.Close()
		wantText(t, p.Notes, "there is a GPU, but this runs on the CPU: it failed the self-check")
		wantText(t, p, "native")
		_, err := Open(settings("device=cuda"))
		wantText(t, err, "failed the self-check")
	})
	t.Run("a GPU that libtorch has no kernels for", func(t *testing.T) {
		fakecuda.Inject(t, "fail launches", 1)
		p := Must(Open(settings("gpu.check=false")))
		defer p.Close()
		wantText(t, p.Notes, "cannot run on cuda:0, Fake A100")
		_, err := Doctor(settings(), false)
		wantText(t, err, "the GPU does not work")
	})
	t.Run("running out of memory", func(t *testing.T) {
		p := onStandIn(t)
		fakecuda.Inject(t, "megabytes", 64)
		_, err := selfcheck.Trial{Side: 1024, Steps: 1}.Train(p.Engine, 1)
		if wantText(t, err, "train.accumulate"); p.library.Minor >= 13 && !errors.Is(err, fault.ErrInput) {
			t.Errorf("%v is not the user's to fix", err)
		}
	})
	t.Run("no room for a graph", func(t *testing.T) {
		p := onStandIn(t)
		fakecuda.Inject(t, "megabytes", fakecuda.Add("device bytes", 0)>>20+256)
		if counts := fakecuda.Count(func() { Must(small.Train(p.Engine, 1)) }, "captures"); counts["captures"] > 0 {
			t.Error(counts)
		}
	})
	for _, c := range [][2]string{{"fail compiling", "fusion"}, {"fail capture", "graphs"}} {
		t.Run(c[0], func(t *testing.T) {
			t.Setenv("XDG_CACHE_HOME", t.TempDir())
			p := onStandIn(t)
			fakecuda.Inject(t, c[0], 1)
			had := strings.Contains(p.String(), c[1])
			if _, err := small.Train(p.Engine, 1); err != nil || !had || strings.Contains(p.String(), c[1]) {
				t.Errorf("%s: %v", p, err)
			}
		})
	}
}

func TestNothingLeaksOnTheStandIn(t *testing.T) {
	if !fakecuda.Enter(t, "PYTORCH_NO_CUDA_MEMORY_CACHING=1") { // so that each tensor is an allocation
		return
	}
	run := func(given ...string) {
		p := onStandIn(t, given...)
		Must(small.Train(p.Engine, 1))
		p.Close()
	}
	for _, given := range []string{"gpu.fusion=false", "gpu.fusion=true"} {
		run(given, "gpu.graphs=false") // libtorch keeps a workspace for cuBLAS
		for name, count := range fakecuda.Count(func() { run(given, "gpu.graphs=false") }, "device bytes", "pinned", "events", "modules") {
			if count != 0 {
				t.Errorf("with %s, %d %s were left", given, count, name)
			}
		}
	}
}

func TestSumsBetweenRanksOnTheStandIn(t *testing.T) {
	if !fakecuda.Enter(t) {
		return
	}
	names := []string{"all-reduces", "downloads", "waits", "allocations", "graphs", "communicators", "streams", "events", "pinned"}
	twoRanks := func(steps int, given ...string) (notes []string, counts map[string]int) {
		counts = fakecuda.Count(func() {
			cluster.InProcess(2, func(w cluster.World) {
				w.LocalRank = w.Rank
				p := Must(OpenDistributed(settings(append(given, "device=cuda", "gpu.check=false")...), w))
				defer p.Close()
				Must(selfcheck.Trial{Side: 16, Steps: steps}.Train(p.Engine, 2))
				if w.IsRankZero() {
					notes = slices.Concat(p.Notes, []string{p.String()})
				}
			})
		}, names...)
		return notes, counts
	}
	twoRanks(3)
	_, few := twoRanks(3)
	notes, more := twoRanks(8)
	wantText(t, notes, "NCCL")
	for _, name := range names {
		// The one download of a step is its loss.
		want := map[string]int{"all-reduces": few[name] / 3 * 5, "downloads": 2 * 5}[name]
		if got := more[name] - few[name]; name != "allocations" && name != "waits" && got != want || few["all-reduces"] == 0 {
			t.Errorf("five more steps made %d more %s, want %d", got, name, want)
		}
	}
	for _, name := range names[4:] {
		if more[name] != 0 {
			t.Errorf("%d %s were left", more[name], name)
		}
	}

	t.Run("a rank that has stopped", func(t *testing.T) {
		e := Must(torch.New(Must(torch.Load("")), torch.Options{Reducer: alone{}}))
		defer e.Close()
		Check(e.JoinNCCL(Must(e.NewNCCLID()), 0, 2, 10*time.Millisecond))
		fakecuda.Inject(t, "hang", 1)
		_, err := small.Train(e, 2)
		wantText(t, err, "NCCL has waited")
	})
}

func TestSumsFallBackToMPIOnTheStandIn(t *testing.T) {
	if !fakecuda.Enter(t) {
		return
	}
	fakecuda.Inject(t, "fail NCCL", 1)
	cluster.InProcess(2, func(w cluster.World) {
		w.LocalRank = w.Rank
		p := Must(OpenDistributed(settings("device=cuda", "gpu.check=false"), w))
		defer p.Close()
		wantText(t, p.Notes, "gpu.nccl is off")
		wantText(t, p.Notes, "through the host")
	})
	e := Must(torch.New(Must(torch.Load("")), torch.Options{Reducer: alone{}, Fusion: true, Graphs: true}))
	defer e.Close()
	allocations := func(steps int) int {
		return fakecuda.Count(func() { Must(selfcheck.Trial{Side: 16, Steps: steps}.Train(e, 2)) }, "allocations")["allocations"]
	}
	allocations(3)
	if few, more := allocations(3), allocations(9); few != more {
		t.Errorf("3 steps made %d allocations, and 9 made %d", few, more)
	}
}
