package program

import (
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// forward runs the model. With views, a training sample is a stack of [views, rows, columns],
// and each slice goes through its own view's network.
func (b *Builder) forward(s nn.Scope, inputs task.Nodes) task.Nodes {
	scope := func(view string) nn.Scope {
		if len(b.Views) > 1 {
			return s.In(view)
		}
		return s
	}
	if len(b.Views) == 0 || b.Only != "" {
		return b.Task.Forward(scope(b.Only), inputs)
	}
	outputs := task.Nodes{}
	for i, view := range b.Views {
		slice := task.Nodes{}
		for _, name := range b.Task.Inputs {
			slice[name] = graph.Reshape(graph.Slice(inputs[name], 1, i, i+1), slices.Delete(inputs[name].Shape(), 1, 2)...)
		}
		results := b.Task.Forward(scope(view), slice)
		for _, name := range slices.Sorted(maps.Keys(results)) {
			y := graph.Reshape(results[name], slices.Insert(results[name].Shape(), 1, 1)...)
			if i > 0 {
				y = graph.Concat(1, outputs[name], y)
			}
			outputs[name] = y
		}
	}
	return outputs
}
