package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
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
			op := tr.graph.Add(ir.AdamW, nil, ir.Attr{Adam: ir.Adam{Beta1: 0.9, Beta2: 0.99, Epsilon: 1e-3, WeightDecay: 0.2}}, inputs...)
			for i := range 9 {
				v := inputs[ir.AdamWScalars+i/3*4+[]int{0, 2, 3}[i%3]]
				p.Updates = append(p.Updates, ir.Update{Name: v.Name, Value: tr.graph.Add(ir.Pick, v.Shape, ir.Attr{Output: i}, op)})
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

// A tripler stands for three workers with the same values. It does its all-reduces as late as it may.
type tripler struct{ log []string }

func (r *tripler) StartAllReduce(values []float32) func() {
	r.log = append(r.log, fmt.Sprint("start ", len(values)))
	return func() {
		r.log = append(r.log, fmt.Sprint("wait ", len(values)))
		for i := range values {
			values[i] *= 3
		}
	}
}

func testAllReduce(t *testing.T, e engine.Engine, r *tripler) {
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
		t.Errorf("the all-reduces went %v, want %v", r.log, want)
	}
}
