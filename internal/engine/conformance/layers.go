package conformance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

// randomLayers stacks convolutions and GEMMs, what an engine may fuse into their epilogues, and concats that it may do in place.
func randomLayers(r *rand.Rand, tr *trial, count int) (outputs []node) {
	const width = 17
	image := []int{2, 6, oneOf(r, 4, 10), width}
	layers, params := []node{tr.noise(image...)}, []node{}
	param := func(shape ...int) node {
		params = append(params, tr.noise(shape...))
		return graph.Scale(params[len(params)-1], math.Sqrt(float64(shape[0])/float64(ir.Size(shape))))
	}
	for range count {
		x, bias := layers[len(layers)-1], oneOf(r, node{}, param(width))
		for r.IntN(3) == 0 {
			x = graph.Concat(-1, oneOf(r, layers...), x)
		}
		switch in := x.Dim(-1); r.IntN(4) {
		case 0:
			x = graph.Dense(x, param(width, in), bias)
		case 1:
			x = graph.ConvTranspose(graph.MaxPool(x, 2, graph.Window{Stride: 2}), param(in, width, 2, 2), bias, graph.Window{Stride: 2})
		default:
			size := oneOf(r, 1, 3)
			x = graph.Conv(x, param(width, in, size, size), bias, graph.Window{Pad: size / 2})
		}
		for range r.IntN(4) {
			switch other := oneOf(r, layers...); r.IntN(6) {
			case 0:
				x = graph.MulAdd(x, param(width), oneOf(r, other, param(width)))
			case 1:
				x = oneOf(r, graph.Add, graph.Sub)(other, x)
			case 2:
				x, _, _ = graph.BatchNorm(x, param(width), param(width), 1e-2)
			case 3:
				x = oneOf(r, graph.Swish, graph.GELU)(x)
			default:
				x = graph.ReLU(x)
			}
		}
		layers = append(layers, x)
	}
	outputs, _ = tr.withGradients(layers[count], append(params, layers[0])...)
	return outputs
}

// flattenAll concatenates results, so that one that cancels to nothing is measured against the others.
func flattenAll(outputs []node) node {
	flat := make([]node, len(outputs))
	for i, y := range outputs {
		flat[i] = graph.Reshape(y, -1)
	}
	return graph.Concat(0, flat[0], flat[1:]...)
}

func testRandomLayers(t *testing.T, e engine.Engine) {
	for seed := range 40 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var tr trial
			outputs := randomLayers(rand.New(rand.NewPCG(uint64(seed), 2)), &tr, 3)
			tr.check(t, e, outputs[0])
			tr.check(t, e, flattenAll(outputs[1:]))
		})
	}
}

func testCheckpointing(t *testing.T, e engine.Engine) {
	for seed := range 6 {
		var tr trial
		outputs := randomLayers(rand.New(rand.NewPCG(uint64(seed), 3)), &tr, 12)
		plain := &ir.Program{Inputs: tr.inputs}
		for _, y := range outputs {
			plain.Outputs = append(plain.Outputs, ir.Unwrap(y))
		}
		checkpointed := lower.Recompute(plain)
		if checkpointed.FLOPs() <= plain.FLOPs() || checkpointed.FLOPs() > 1.34*plain.FLOPs() {
			t.Errorf("seed %d: %v FLOPs with recomputation, and %v without", seed, checkpointed.FLOPs(), plain.FLOPs())
		}
		got, err := engine.RunOnce(e, checkpointed, tr.values...)
		if err != nil {
			t.Fatal(err)
		}
		golden.Close(t, fmt.Sprint("seed ", seed), slices.Concat(got...), slices.Concat(tr.run(t, e, outputs...)...), tolerance)
	}
}
