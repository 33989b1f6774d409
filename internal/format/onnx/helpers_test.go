package onnx

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/onnx/onnxtest"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
)

type node = graph.Node

// A net maps an image of 3 channels, with values from 0 to 1, to one output.
type net func(s nn.Scope, x node) node

func (f net) trace(sizes []int, verbatim bool) (y *ir.Node, variables []*trace.Variable, err error) {
	record := &trace.Trace{Graph: ir.Graph{Verbatim: verbatim}}
	err = ir.Catch(func() {
		x := record.Graph.Named(ir.Input, "x", append(slices.Clip(sizes), 3)...)
		y = ir.Unwrap(f(trace.Wrap[nn.Scope](trace.Place{Trace: record}), ir.Wrap[node](x)))
	})
	return y, record.Variables, err
}

// network has the sizes as its axes' own: the batch, then space.
func (f net) network(sizes ...int) Network {
	n := Network{Weights: map[string]tensor.Tensor{}, Trace: func(sizes []int) (map[string]*ir.Node, error) {
		y, _, err := f.trace(sizes, true)
		return map[string]*ir.Node{"y": y}, err
	}}
	for i, name := range append([]string{"batch"}, []string{"depth", "height", "width"}[4-len(sizes):]...) {
		n.Axes = append(n.Axes, Axis{Name: name, Size: sizes[i]})
	}
	_, variables, err := f.trace(sizes, false)
	Check(err)
	for _, v := range variables {
		n.Weights[v.Name] = parity.Seeded(v)
	}
	return n
}

// export converts at the first sizes, and adds a trial at each. It fails unless every axis is free.
func (f net) export(t *testing.T, name string, sizes ...[]int) onnxtest.File {
	n := f.network(sizes[0]...)
	m := Must(Convert(n))
	for _, axis := range m.Axes {
		if axis.Fixed {
			t.Fatalf("%s has a fixed %s: %v", name, axis.Name, axis.Why)
		}
	}
	return f.tried(t, name, m, n.Weights, sizes...)
}

// tried writes a model, with the native engine's result at each of some sizes.
func (f net) tried(t *testing.T, name string, m *Model, weights map[string]tensor.Tensor, sizes ...[]int) onnxtest.File {
	file, e := onnxtest.File{Name: name, Path: filepath.Join(t.TempDir(), "model.onnx")}, parity.Native(t)
	defer e.Close()
	Check(m.Write(file.Path))
	for name, value := range weights {
		Check(e.Set(name, value))
	}
	for _, size := range sizes {
		y, _, err := f.trace(size, false)
		Check(err)
		p, values := &ir.Program{Outputs: []*ir.Node{y}}, [][]float32{}
		for _, n := range ir.Needed(y) {
			if n.Op == ir.Input {
				p.Inputs, values = append(p.Inputs, n), append(values, exampleInput(n))
			}
		}
		file.Trials = append(file.Trials, trial(e, m, p, values))
	}
	return file
}

func exampleInput(n *ir.Node) []float32 {
	values := golden.Noise(0, ir.Size(n.Shape))
	for i, v := range values {
		values[i] = (v + 1) / 2
		if n.Name == trace.KeysInput {
			values[i] *= 1 << 24
		}
	}
	return values
}

func trial(e engine.Engine, m *Model, p *ir.Program, values [][]float32) onnxtest.Trial {
	y := tensor.Tensor{Shape: p.Outputs[0].Shape, Values: Must(engine.RunOnce(e, p, values...))[0]}
	trial := onnxtest.Trial{Inputs: map[string]tensor.Tensor{}, Want: map[string]tensor.Tensor{m.Outputs[0].Name: y}}
	for _, port := range m.Inputs {
		i := slices.IndexFunc(p.Inputs, func(n *ir.Node) bool { return n.Name == port.Field })
		trial.Inputs[port.Name] = tensor.Tensor{Shape: p.Inputs[i].Shape, Values: values[i]}
	}
	return trial
}
