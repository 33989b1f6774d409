package conformance

import (
	"math"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func get(t *testing.T, e engine.Engine, name string) []float32 {
	t.Helper()
	v, err := e.Get(name)
	if err != nil {
		t.Fatal(err)
	}
	return v.Values
}

// testNonFinite checks what the loop relies on: nothing hides a NaN but Where.
func testNonFinite(t *testing.T, e engine.Engine) {
	var tr trial
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	x := tr.input([]float32{1, nan, -2, 3, inf, 0, 1, 2}, 2, 4, 1)
	zero, keep := x.Scalar(0), x.Const([]float32{1, 0, 1, 1, 0, 1, 1, 1}, 2, 4, 1)
	tr.check(t, e, graph.ReLU(x), graph.Max(x, zero), graph.Min(zero, x), graph.Where(keep, x, zero),
		graph.Less(graph.Abs(x), x.Scalar(math.Inf(1))), graph.Log(x), graph.Sqrt(x), graph.Sigmoid(x),
		graph.Sum(x, 1), graph.ReduceMax(x, 1), graph.MaxPool(x, 2, graph.Window{Stride: 2}), graph.Bincount(x, 3),
		graph.ELU(x), graph.Softplus(x), graph.Swish(x), graph.Floor(x), graph.Flip(x, 1), graph.PadReflect(x, 2),
		graph.Tanh(x), graph.Hardtanh(x, 0, 2), graph.Hardtanh(x, -1, 1), graph.LeakyReLU(x, 0.1))
}

// testWildPositions also takes the images from slices of channels, whose pixels lie apart.
func testWildPositions(t *testing.T, e engine.Engine) {
	var tr trial
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	both := tr.noise(1, 3, 4, 10)
	a, b := graph.Slice(both, -1, 0, 5), graph.Slice(both, -1, 5, 10)
	at := tr.input([]float32{
		nan, 0.5, 0.5, nan, inf, 0.5, 0.5, -inf, 3e38, -3e38, -1e10, 1e10,
		0, 0, 3, 2, -1e-9, 1.5, 0x1p31, 0.25, -0x1p31, 0.25, -2.5, -0.5,
	}, 1, 3, 4, 2)
	r := graph.Reach{Left: -2, Right: 1, Up: -1, Down: 1}
	for _, y := range []node{graph.Correlate(a, b, at, r), graph.Correlate(a, b, graph.Slice(at, -1, 1, 2), r), graph.Sample(b, at),
		graph.Gather(graph.Permute(a, 2, 0, 1, 3), at)} {
		outputs, _ := tr.withGradients(y, both, at)
		tr.check(t, e, outputs...)
	}
}

func testVariables(t *testing.T, e engine.Engine) {
	var g ir.Graph
	a, b, step := g.Named(ir.Var, "a", 2), g.Named(ir.Var, "b", 2), g.Named(ir.Input, "step")
	sum := ir.Unwrap(graph.Add(ir.Wrap[node](a), ir.Wrap[node](step)))
	start := []float32{1, 2}
	if err := e.Set("a", tensor.Tensor{Shape: []int{2}, Values: start}); err != nil {
		t.Fatal(err)
	}
	start[0] = 99 // the engine has its own copy
	plan, err := e.Compile(&ir.Program{Inputs: []*ir.Node{step}, Outputs: []*ir.Node{a, sum},
		Updates: []ir.Update{{Name: "a", Value: b}, {Name: "b", Value: sum}}})
	if err != nil {
		t.Fatal(err)
	}

	before, input := [3][]float32{}, []float32{0}
	for i := range before {
		before[i], input[0] = make([]float32, 2), float32(10*(i+1))
		if err := plan.Run([][]float32{input}, [][]float32{before[i], nil}); err != nil {
			t.Fatal(err)
		}
		// A larger program in between must not disturb the plan or its outputs.
		var tr trial
		tr.check(t, e, graph.Exp(tr.noise(i+1, 5000)))
	}
	if err := e.Sync(); err != nil {
		t.Fatal(err)
	}
	for i, want := range [][]float32{{1, 2}, {0, 0}, {11, 12}} {
		golden.Close(t, "a before the run", before[i], want, 0)
	}
	golden.Close(t, "a", get(t, e, "a"), []float32{20, 20}, 0)
	golden.Close(t, "b", get(t, e, "b"), []float32{41, 42}, 0)
}

func testMistakes(t *testing.T, e engine.Engine) {
	var g ir.Graph
	x, v := g.Named(ir.Input, "x", 3), g.Named(ir.Var, "v", 3)
	if err := e.Set("v", tensor.Tensor{Shape: []int{2}, Values: []float32{1, 2}}); err != nil {
		t.Fatal(err)
	}
	_, unknown := e.Get("unknown")
	_, misshapen := e.Compile(&ir.Program{Outputs: []*ir.Node{v}})
	_, unlisted := e.Compile(&ir.Program{Outputs: []*ir.Node{x}})
	_, short := engine.RunOnce(e, &ir.Program{Inputs: []*ir.Node{x}, Outputs: []*ir.Node{x}}, []float32{1})
	for what, err := range map[string]error{
		"an unknown variable": unknown, "a misshapen variable": misshapen, "an unlisted input": unlisted, "a short input": short,
		"a new shape": e.Set("v", tensor.Tensor{Shape: []int{1}, Values: []float32{1}}),
	} {
		if err == nil {
			t.Errorf("%s gave no error", what)
		}
	}
}
