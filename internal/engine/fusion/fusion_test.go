package fusion_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/fusion"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/engine/selfcheck"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/hostcc"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func library(t *testing.T) *torch.Library {
	l, err := torch.Load("")
	if err != nil {
		Lacks(t, "%v", err)
	}
	return l
}

// randomChain applies views, reductions and arithmetic at random to an array of [batch, H, W, channels].
func randomChain(random *rand.Rand, x graph.Node) graph.Node {
	for range 5 {
		axis := random.IntN(4)
		size, few := x.Dim(axis), []int{1, 3, 4, 8}[random.IntN(4)]
		switch random.IntN(11) {
		case 0:
			x = graph.Slice(x, axis, min(few, size-1), size)
		case 1:
			x = graph.Pad(x, axis, few, 8-few)
		case 2:
			x = graph.Permute(x, random.Perm(4)...)
		case 3:
			x = graph.Add(x, graph.Flip(x, axis))
		case 4:
			x = graph.Concat(axis, x, graph.Tanh(graph.Slice(x, axis, 0, min(few, size))))
		case 5:
			x = graph.Sub(x, graph.Mean(x, axis, (axis+1+random.IntN(3))%4))
		case 6:
			x = graph.Mul(x, graph.Sigmoid(graph.Mean(x, axis)))
		case 7:
			x = graph.Reshape(x, x.Dim(1), x.Dim(0), x.Dim(3), x.Dim(2))
		case 8:
			x = graph.AvgPool(x, 3, graph.Window{Stride: 1 + random.IntN(2), Pad: 1})
		case 9:
			x = graph.Add(x, graph.StopGradient(graph.ReduceMax(x, axis)))
		default:
			x = graph.Swish(x)
		}
	}
	return x
}

// chains are large enough for vectors and for reductions over many blocks, which the conformance suite's arrays are not.
func chains(seed uint64, shape ...int) (*ir.Program, []float32) {
	var g ir.Graph
	random := rand.New(rand.NewPCG(seed, 0))
	input := g.Named(ir.Input, "x", shape...)
	p, x := &ir.Program{Inputs: []*ir.Node{input}}, ir.Wrap[graph.Node](input)
	for range 3 {
		y := randomChain(random, x)
		p.Outputs = append(p.Outputs, ir.Unwrap(y), ir.Unwrap(graph.Grad(graph.Sum(graph.Sin(y)), x)[0]))
	}
	return p, golden.Noise(int(seed), ir.Size(shape))
}

var shapes = [][]int{{2, 24, 20, 16}, {3, 17, 9, 12}, {1, 40, 64, 3}, {4, 6, 5, 264}, {2, 64, 36, 2}}

func TestAgreesWithNative(t *testing.T) {
	o := torch.Options{Fusion: true, Warn: func(message string) { t.Error(message) }}
	if Device() != "cuda" {
		o.GPU, o.Compiler = torch.CPU, hostcc.New(t)
	}
	fused, reference := Must(torch.New(library(t), o)), Must(native.New(native.Options{}))
	defer fused.Close()
	defer reference.Close()
	for seed := range 10 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			if seed%3 == 0 {
				fusion.UseWideIndices(t)
			}
			p, x := chains(uint64(seed), shapes[seed%len(shapes)]...)
			got, want := Must(engine.RunOnce(fused, p, x)), Must(engine.RunOnce(reference, p, x))
			for i := range want {
				golden.Close(t, fmt.Sprint("output ", i), got[i], want[i], 2e-5)
			}
		})
	}
	t.Run("vectors of eight", func(t *testing.T) {
		trial := selfcheck.Trial{Type: ir.BFloat16, Side: 96, Steps: 1}
		if difference := selfcheck.Difference(Must(trial.Train(fused, 1)), Must(trial.Train(reference, 1))); difference > trial.Tolerance() {
			t.Error(difference)
		}
	})
}

// manyUpdates has more variables than one kernel has arguments.
func manyUpdates() *ir.Program {
	var g ir.Graph
	p := &ir.Program{}
	for i := range 700 {
		v := g.Named(ir.Var, fmt.Sprint(i), 8<<(i%3))
		p.Updates = append(p.Updates, ir.Update{Name: v.Name, Value: ir.Unwrap(graph.Shift(ir.Wrap[graph.Node](v), 1))})
	}
	return p
}

func TestUpdatesShareLaunchesAndNeedNoCopies(t *testing.T) {
	s, kernels := fusion.Plan(manyUpdates()), 0
	for _, step := range s.Steps {
		if step.Kernel != nil {
			kernels++
		}
	}
	if kernels != 2 || len(s.InPlace) != len(s.Updates) {
		t.Errorf("%d kernels, and %d updates in place", kernels, len(s.InPlace))
	}
}

// A collector keeps the sources that an engine builds, and runs none.
type collector struct{ sources []string }

func (c *collector) Build(sources []string) (kernels []torch.Kernel, err error) {
	c.sources = append(c.sources, sources...)
	for range sources {
		kernels = append(kernels, func(int, []uintptr) {})
	}
	return kernels, nil
}

func TestNVRTCCompiles(t *testing.T) {
	l, c := library(t), &collector{}
	if len(l.MissingCUDA) > 0 {
		Lacks(t, "%s has no CUDA", l.Path)
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	e := Must(torch.New(l, torch.Options{GPU: torch.CPU, Fusion: true, Compiler: func(torch.Compiler) torch.Compiler { return c }}))
	defer e.Close()
	Must(selfcheck.Trial{Type: ir.BFloat16, Side: 96, Steps: 1}.Train(e, 1))

	fusion.UseWideIndices(t)
	var g ir.Graph
	x := ir.Wrap[graph.Node](g.Named(ir.Var, "x", 2, 8, 8, 24))
	y := graph.Correlate(graph.PadReflect(graph.ELU(x), 1), graph.PadReflect(graph.Softplus(x), 1), graph.Node{}, graph.Reach{Right: 2})
	p := &ir.Program{Outputs: []*ir.Node{ir.Unwrap(graph.Grad(graph.Sum(graph.Log(y)), x)[0]), lower.Cast(lower.Cast(ir.Unwrap(y), ir.Float16), ir.Float32)}}
	Must(e.Compile(p))
	Must(e.Compile(manyUpdates()))
	for _, major := range []int{8, 9} {
		if _, err := l.CompileKernels(c.sources, major, 0); err != nil || len(c.sources) < 20 {
			t.Errorf("%d kernels for sm_%d0: %v", len(c.sources), major, err)
		}
	}
}
