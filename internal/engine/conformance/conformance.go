// Package conformance is the test suite that every engine passes. It checks each
// operation's value and gradients against PyTorch, against a plain float64 oracle
// and against finite differences; then random graphs; then the engine contract.
package conformance

import (
	"fmt"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

// tolerance is the error allowed, relative to the largest value of an array.
const tolerance = 2e-5

// Run tests an engine. open returns a new one, with a reducer that may be nil, and
// closes it when the test ends.
func Run(t *testing.T, open func(*testing.T, engine.Reducer) engine.Engine) {
	for _, part := range []struct {
		name string
		test func(*testing.T, engine.Engine)
	}{
		{"operations", testOperations},
		{"random graphs", testRandomGraphs},
		{"random convolutions", testRandomConvolutions},
		{"random grouped convolutions", testRandomGroupedConvolutions},
		{"random layers", testRandomLayers},
		{"activation checkpointing", testCheckpointing},
		{"random numbers", testRandomNumbers},
		{"non-finite values", testNonFinite},
		{"wild positions", testWildPositions},
		{"AdamW", testAdamW},
		{"rounding", testRounding},
		{"mixed precision", testMixedPrecision},
		{"variables", testVariables},
		{"mistakes", testMistakes},
	} {
		t.Run(part.name, func(t *testing.T) { part.test(t, open(t, nil)) })
	}
	t.Run("all-reduce", func(t *testing.T) {
		r := &tripler{}
		testAllReduce(t, open(t, r), r)
	})
}

// A trial is a graph with values for its inputs.
type trial struct {
	graph  ir.Graph
	inputs []*ir.Node
	values [][]float32
}

func (tr *trial) input(values []float32, shape ...int) graph.Node {
	n := tr.graph.Named(ir.Input, fmt.Sprint("x", len(tr.inputs)), shape...)
	tr.inputs, tr.values = append(tr.inputs, n), append(tr.values, values)
	return ir.Wrap[graph.Node](n)
}

func (tr *trial) noise(shape ...int) graph.Node {
	return tr.input(golden.Noise(len(tr.inputs), ir.Size(shape)), shape...)
}

func (tr *trial) given() map[*ir.Node][]float64 {
	given := map[*ir.Node][]float64{}
	for i, n := range tr.inputs {
		given[n] = widen(tr.values[i])
	}
	return given
}

func (tr *trial) run(t *testing.T, e engine.Engine, outputs ...graph.Node) [][]float32 {
	t.Helper()
	p := &ir.Program{Inputs: tr.inputs}
	for _, y := range outputs {
		p.Outputs = append(p.Outputs, ir.Unwrap(y))
	}
	results, err := engine.RunOnce(e, p, tr.values...)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// check runs the outputs, and compares every element with the oracle's.
func (tr *trial) check(t *testing.T, e engine.Engine, outputs ...graph.Node) [][]float32 {
	t.Helper()
	results := tr.run(t, e, outputs...)
	for i, y := range outputs {
		golden.Close(t, ir.Unwrap(y).String(), results[i], evaluate(ir.Unwrap(y), tr.given()), tolerance)
	}
	return results
}

// withGradients returns y, then a vector-Jacobian product: the gradients of a random weighting of y, which is the loss.
func (tr *trial) withGradients(y graph.Node, wrt ...graph.Node) (outputs []graph.Node, loss graph.Node) {
	loss = graph.Sum(graph.Mul(y, tr.noise(y.Shape()...)))
	return append([]graph.Node{y}, graph.Grad(loss, wrt...)...), loss
}
