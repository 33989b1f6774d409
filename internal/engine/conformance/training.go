package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/golden"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/tensor"
)

// variable sets a variable to noise, or to its square.
func (tr *trial) variable(t *testing.T, e engine.Engine, given map[*ir.Node][]float64, positive bool, shape ...int) *ir.Node {
	v, values := tr.graph.Named(ir.Var, fmt.Sprint(t.Name(), len(given)), shape...), golden.Noise(50+len(given), ir.Size(shape))
	for i := 0; positive && i < len(values); i++ {
		values[i] *= values[i]
	}
	if err := e.Set(v.Name, tensor.Tensor{Shape: shape, Values: values}); err != nil {
		t.Fatal(err)
	}
	given[v] = widen(values)
	return v
}

// testAdamW also reads one parameter's old value afterwards, which an update in place must not spoil.
func testAdamW(t *testing.T, e engine.Engine) {
	for _, apply := range []float32{1, 0} {
		t.Run(fmt.Sprint(apply), func(t *testing.T) {
			var tr trial
			for _, x := range []float32{apply, 0.1, 3, 1 / (1 - 0.9*0.9*0.9), float32(1 / math.Sqrt(1-0.99*0.99*0.99))} {
				tr.input([]float32{x})
			}
			p, given, inputs := &ir.Program{Inputs: tr.inputs}, tr.given(), slices.Clone(tr.inputs)
			for _, shape := range [][]int{{5, 3, 3, 3}, {2051}, {}} {
				for i := range 4 {
					inputs = append(inputs, tr.variable(t, e, given, i == 3, shape...))
				}
			}
			op := tr.graph.Add(ir.AdamW, nil, ir.Attr{Numbers: []float64{0.9, 0.99, 1e-3, 0.2}}, inputs...)
			for i := range 9 {
				v := inputs[ir.AdamWScalars+i/3*4+[]int{0, 2, 3}[i%3]]
				p.Updates = append(p.Updates, ir.Update{Name: v.Name, Value: tr.graph.Add(ir.Pick, v.Shape, ir.Attr{Index: i}, op)})
			}
			p.Outputs = []*ir.Node{ir.Unwrap(graph.Neg(ir.Wrap[node](inputs[ir.AdamWScalars])))}
			results, err := engine.RunOnce(e, p, tr.values...)
			if err != nil {
				t.Fatal(err)
			}
			for _, u := range p.Updates {
				results = append(results, get(t, e, u.Name))
			}
			for i, n := range p.Results() {
				golden.Close(t, fmt.Sprint("result ", i), results[i], evaluate(n, given), tolerance*float64(apply))
			}
		})
	}
}

func testRounding(t *testing.T, e engine.Engine) {
	inf := float32(math.Inf(1))
	values := []float32{257, 259, -1.003, 2049, 2051, 65519, 65520, 1e-7, 3.4e38, -inf, float32(math.NaN())}
	for narrow, want := range map[ir.Type][]float32{
		ir.BFloat16: {256, 260, -1, 2048, 2048, 65536, 65536, 0x1.aep-24, inf, -inf, values[10]},
		ir.Float16:  {257, 259, -1.0029296875, 2048, 2052, 65504, inf, 0x1p-23, inf, -inf, values[10]},
	} {
		var tr trial
		x := ir.Unwrap(tr.input(values, len(values)))
		y := tr.graph.Add(ir.Cast, x.Shape, ir.Attr{}, tr.graph.Add(ir.Cast, x.Shape, ir.Attr{Type: narrow}, x))
		golden.Close(t, fmt.Sprint("type ", narrow), tr.run(t, e, ir.Wrap[node](y))[0], want, 0)
	}
}

// testMixedPrecision compares a small network's loss and gradients with the oracle's for the
// same roundings. One value that rounds the other way moves a result by about a last place.
func testMixedPrecision(t *testing.T, e engine.Engine) {
	for narrow, lastPlace := range map[ir.Type]float64{ir.BFloat16: 0x1p-7, ir.Float16: 0x1p-10} {
		t.Run(fmt.Sprint(narrow), func(t *testing.T) {
			var tr trial
			image, target := tr.noise(2, 10, 12, 3), tr.noise(2, 10, 12, 4)
			given := tr.given()
			var params []node
			param := func(shape ...int) node {
				params = append(params, ir.Wrap[node](tr.variable(t, e, given, false, shape...)))
				return params[len(params)-1]
			}
			skip, _, variance := graph.BatchNorm(graph.Conv(image, param(8, 3, 3, 3), node{}, graph.Window{Pad: 1}), param(8), param(8), 1e-5)
			skip = graph.ReLU(skip)
			up := graph.ConvTranspose(graph.MaxPool(skip, 2, graph.Window{Stride: 2}), param(8, 8, 2, 2), node{}, graph.Window{Stride: 2})
			logits := graph.Conv(graph.Concat(-1, skip, up), param(4, 16, 1, 1), param(4), graph.Window{})
			loss := graph.Mean(graph.Mul(graph.LogSoftmax(logits), target))
			p := &ir.Program{Inputs: tr.inputs}
			for _, y := range append([]node{logits, loss, variance}, graph.Grad(graph.Scale(loss, 1024), params...)...) {
				p.Outputs = append(p.Outputs, ir.Unwrap(y))
			}

			mixed, copied := lower.Mixed(p, narrow), map[*ir.Node][]float64{}
			for _, n := range mixed.Nodes() {
				for original, values := range given {
					if n.Op == original.Op && n.Name == original.Name && n.Index == original.Index {
						copied[n] = values
					}
				}
				if convolves := n.Op >= ir.Conv && n.Op <= ir.ConvGradWeight; convolves && n.Type != narrow || n.Op == ir.LogSoftmax && n.Type != ir.Float32 {
					t.Errorf("%s has type %d", n, n.Type)
				}
			}
			results, err := engine.RunOnce(e, mixed, tr.values...)
			if err != nil {
				t.Fatal(err)
			}
			for i, n := range mixed.Outputs {
				golden.Close(t, fmt.Sprint("output ", i), results[i], evaluate(n, copied), 2*lastPlace)
			}
			if slices.ContainsFunc(results[0], func(x float32) bool { return narrow.Round(x) != x }) {
				t.Error("the convolution's result was not narrow")
			}
			golden.Close(t, "against float32", results[0], evaluate(p.Outputs[0], given), 4*lastPlace)
		})
	}
}

// A tripler stands for three workers with the same values. It does its sums as late as it may.
type tripler struct{ log []string }

func (r *tripler) StartSum(values []float32) func() {
	r.log = append(r.log, fmt.Sprint("start ", len(values)))
	return func() {
		r.log = append(r.log, fmt.Sprint("wait ", len(values)))
		for i := range values {
			values[i] *= 3
		}
	}
}

func testSums(t *testing.T, e engine.Engine, r *tripler) {
	var tr trial
	x := tr.input([]float32{1, 2, 3, 4, 5, 6}, 2, 3)
	large := graph.AllReduce(graph.Permute(x, 1, 0))
	small := graph.AllReduce(graph.Sum(x))
	doubled := graph.Add(small, small)
	results := tr.run(t, e, doubled, graph.Neg(large), x, graph.AllReduce(graph.Slice(x, 0, 1, 2)))
	for i, want := range [][]float32{{126}, {-3, -12, -6, -15, -9, -18}, {1, 2, 3, 4, 5, 6}, {12, 15, 18}} {
		golden.Close(t, fmt.Sprint("output ", i), results[i], want, 0)
	}
	if want := []string{"start 6", "start 1", "wait 1", "wait 6", "start 3", "wait 3"}; !slices.Equal(r.log, want) {
		t.Errorf("the sums went %v, want %v", r.log, want)
	}
}
