package native

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/conformance"
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func open(t testing.TB, o Options) *Engine {
	e, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestConformance(t *testing.T) {
	for _, v := range kernel.Variants() {
		t.Run(v.Name, func(t *testing.T) {
			if v.Set == nil {
				t.Skipf("the %s kernels are not run: they need %s", v.Name, v.Needs)
			}
			t.Parallel()
			conformance.Run(t, func(t *testing.T, r engine.Reducer) engine.Engine {
				e := start(v.Set, Options{Reducer: r})
				t.Cleanup(e.Close)
				return e
			})
		})
	}
}

func TestAnInstructionSetIsChosenByName(t *testing.T) {
	for _, set := range kernel.Available() {
		if got := open(t, Options{InstructionSet: set.Name}).kernels.Name; got != set.Name {
			t.Errorf("asked for %s, and got %s", set.Name, got)
		}
	}
}

// network uses every kind of step. Without batch norm, its samples are independent.
func network(batch int, normalise bool) (*ir.Program, [][]float32) {
	var g ir.Graph
	p := &ir.Program{}
	var values [][]float32
	var params []graph.Node
	input := func(shape ...int) graph.Node {
		n := g.Named(ir.Input, fmt.Sprint(len(values)), shape...)
		p.Inputs, values = append(p.Inputs, n), append(values, golden.Noise(len(values), ir.Size(shape)))
		params = append(params, ir.Wrap[graph.Node](n))
		return params[len(params)-1]
	}
	x := graph.Conv(input(batch, 70, 66, 3), input(24, 3, 3, 3), input(24), graph.Window{Pad: 1})
	x = graph.Conv(graph.ReLU(graph.Sub(x, graph.Mean(x, 1, 2))), input(20, 24, 3, 3), graph.Node{}, graph.Window{Pad: 1})
	x = graph.ConvND(x, input(20, 1, 3, 3), input(20), 20, graph.WindowND{Pad: []int{1}})
	x = graph.ConvND(graph.Scale(x, 0.1), input(64, 5, 3, 3), graph.Node{}, 4, graph.WindowND{Pad: []int{1}})
	x = graph.ConvND(graph.Scale(x, 0.3), input(20, 16, 1, 1), graph.Node{}, 4, graph.WindowND{})
	if normalise {
		x, _, _ = graph.BatchNorm(x, input(20), input(20), 1e-5)
	}
	x, indices := graph.MaxPoolPlaces(x, 2, graph.Window{Stride: 2})
	flow := graph.Slice(x, -1, 0, 2)
	x = graph.Correlate(x, graph.Sample(x, graph.Abs(flow)), flow, graph.Reach{Left: -2, Right: 2, Up: -2, Down: 1})
	x = graph.Resize(graph.Unpool(graph.Scale(x, 1e-3), indices), flow, graph.Linear)
	tokens := graph.Dense(graph.LayerNorm(graph.AvgPool(x, 3, graph.Window{Stride: 3}), input(20), input(20), 1e-5), input(20, 20), input(20))
	tokens = graph.Reshape(graph.GELU(tokens), batch, -1, 2, 10)
	x = graph.Add(x, graph.Reshape(graph.Mean(graph.Attention(tokens, graph.Flip(tokens, 1), tokens, 0.1), 1), batch, 1, 1, 20))
	x = graph.Dense(graph.GroupNorm(graph.PadReflect(x, 1), input(20), input(20), 4, 1e-5), input(20, 20), graph.Node{})
	x = graph.LogSoftmax(graph.ConvTranspose(x, input(20, 5, 2, 2), input(5), graph.Window{Stride: 2}))
	for _, y := range append([]graph.Node{x}, graph.Grad(graph.Mean(graph.Mul(x, x)), params...)...) {
		p.Outputs = append(p.Outputs, ir.Unwrap(y))
	}
	return p, values
}

func runNetwork(t *testing.T, threads, batch int, normalise bool) [][]float32 {
	p, inputs := network(batch, normalise)
	outputs, err := engine.RunOnce(open(t, Options{Threads: threads}), p, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func TestThreadsDoNotChangeBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	want := runNetwork(t, 1, 3, true)
	for _, threads := range []int{2, 3, 7} {
		if !slices.EqualFunc(runNetwork(t, threads, 3, true), want, slices.Equal) {
			t.Errorf("%d threads differ from one", threads)
		}
	}
	many := open(t, Options{})
	many.Model(64)
	if p, inputs := network(3, true); !slices.EqualFunc(Must(engine.RunOnce(many, p, inputs...)), want, slices.Equal) {
		t.Error("a plan for 64 cores differs")
	}
}

func TestBatchDoesNotChangeBits(t *testing.T) {
	alone, among := runNetwork(t, 0, 1, false)[0], runNetwork(t, 0, 4, false)[0]
	if !slices.Equal(alone, among[:len(alone)]) {
		t.Error("a sample's result depends on its batch")
	}
}

func TestRunsDoNotAllocate(t *testing.T) {
	p, inputs := network(2, true)
	plan, err := open(t, Options{}).Compile(p)
	if err != nil {
		t.Fatal(err)
	}
	outputs := engine.Outputs(p)
	if n := testing.AllocsPerRun(20, func() { err = plan.Run(inputs, outputs) }); n > 0 || err != nil {
		t.Errorf("%v allocations a run, error %v", n, err)
	}
}

func TestAProfileCountsAllWork(t *testing.T) {
	e := open(t, Options{})
	profile := e.Profile()
	p, inputs := network(1, true)
	var g ir.Graph
	g.Layer = "scaling"
	x, gain := g.Named(ir.Input, "x", 10, 7), g.Named(ir.Input, "gain", 7)
	scaled := graph.ReLU(graph.Mul(ir.Wrap[graph.Node](x), ir.Wrap[graph.Node](gain)))
	for range 2 {
		Must(engine.RunOnce(e, p, inputs...))
	}
	Must(engine.RunOnce(e, &ir.Program{Inputs: []*ir.Node{x, gain}, Outputs: []*ir.Node{ir.Unwrap(scaled)}}, make([]float32, 70), make([]float32, 7)))

	flops := 0.0
	for _, cost := range profile {
		flops += cost.FLOPs
	}
	if flops != 2*p.FLOPs() {
		t.Errorf("%v operations, want %v", flops, 2*p.FLOPs())
	}
	if got, want := profile[Part{"fused_loop", "scaling"}].Bytes, 4.0*(70+7+70); got != want {
		t.Errorf("the fused loop moved %v bytes, want %v", got, want)
	}
}

// A wide layer takes another Winograd schedule with few tiles than with many, and is split further for more threads.
func TestAWideConvolutionHasTheSameBitsEitherWay(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	const pixels, channels = 8 * 8, 144
	var results [][]float32
	for _, way := range [][2]int{{1, 1}, {1, 7}, {30, 1}, {30, 7}} {
		batch, threads := way[0], way[1]
		var g ir.Graph
		x := g.Add(ir.Input, []int{batch, 8, 8, channels}, ir.Attr{})
		weights := ir.Wrap[graph.Node](x).Const(golden.Noise(1, 130*channels*9), 130, channels, 3, 3)
		p := &ir.Program{Inputs: []*ir.Node{x}, Outputs: []*ir.Node{ir.Unwrap(graph.Conv(ir.Wrap[graph.Node](x), weights, graph.Node{}, graph.Window{Pad: 1}))}}
		plan, err := open(t, Options{Threads: threads}).Compile(p)
		outputs := engine.Outputs(p)
		err = cmp.Or(err, plan.Run([][]float32{slices.Repeat(golden.Noise(2, pixels*channels), batch)}, outputs))
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, outputs[0][:pixels*130])
	}
	for _, other := range results[1:] {
		golden.Close(t, "the first sample", other, results[0], 0)
	}
}

// A missing dependency would show only now and then on real threads. Here the steps are reordered on purpose.
func TestAnyOrderThatTheDependenciesAllowGivesTheSameBits(t *testing.T) {
	want := runNetwork(t, 1, 2, true)
	for seed := range uint64(4) {
		p, inputs := network(2, true)
		e := open(t, Options{Threads: 1})
		compiled := Must(e.Compile(p)).(*plan)
		shuffle(compiled, rand.New(rand.NewPCG(seed, 0)))
		got := engine.Outputs(p)
		Check(compiled.Run(inputs, got))
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("order %d differs", seed)
		}
	}
}

// shuffle puts a plan's steps in a random topological order, which one thread then follows.
func shuffle(p *plan, random *rand.Rand) {
	var ready, order []*step
	ended := map[*step]int32{}
	for _, s := range p.steps {
		if s.dependencies == 0 {
			ready = append(ready, s)
		}
	}
	for len(ready) > 0 {
		i := max(len(ready)-1-random.IntN(3), 0)
		s := ready[i]
		ready, order = slices.Delete(ready, i, i+1), append(order, s)
		for _, next := range s.successors {
			ended[next]++
			if ended[next] == next.dependencies {
				ready = append(ready, next)
			}
		}
	}
	p.graph.steps = order
}

// A shuffling engine does that to every program.
type shuffling struct {
	*Engine
	random *rand.Rand
}

func (e shuffling) Compile(p *ir.Program) (engine.Plan, error) {
	compiled, err := e.Engine.Compile(p)
	if err == nil {
		shuffle(compiled.(*plan), e.random)
	}
	return compiled, err
}

func TestShuffledStepsConform(t *testing.T) {
	conformance.Run(t, func(t *testing.T, r engine.Reducer) engine.Engine {
		return shuffling{open(t, Options{Threads: 1, Reducer: r}), rand.New(rand.NewPCG(1, 0))}
	})
}

func TestTheCeilingOfIndependentAndOfChainedSteps(t *testing.T) {
	steps := []*step{{tasks: 3}, {tasks: 1}, {tasks: 4}}
	steps[0].successors, steps[2].dependencies = steps[2:], 1
	times := [][]time.Duration{{10, 10, 10, 2}, {10, 0}, {5, 5, 5, 5, 0}}
	for cores, want := range map[int]time.Duration{1: 60, 4: 10 + 2 + 1 + 5} {
		if got := simulate(steps, times, cores, 1); got != want {
			t.Errorf("on %d cores: %d, want %d", cores, got, want)
		}
	}
}
