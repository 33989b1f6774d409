// Package program traces a task over the fields of a batch, and runs the result.
// Training, validation and prediction all build their programs with it.
package program

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A Feed is the values of inputs, by name.
type Feed = map[string]tensor.Tensor

// Signature is the same for feeds with the same names and shapes.
func Signature(f Feed) string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(f)) {
		key = fmt.Append(key, name, f[name].Shape)
	}
	return string(key)
}

const clockInput = "step and epoch"

// Clock feeds what a loss may read of the run's progress.
func Clock(now config.Clock) Feed {
	return Feed{clockInput: {Shape: []int{2}, Values: []float32{float32(now.Step), float32(now.Epoch)}}}
}

// A Builder traces one program. Its methods belong within [ir.Catch].
type Builder struct {
	trace.Trace
	Task *task.Task
	// Waiting marks the objectives that have not started.
	Waiting []bool
	// Views are data.views. Only picks the network of one, for a batch of its slices.
	Views []string
	Only  string
}

// Input returns a node that is fed on each run.
func (b *Builder) Input(name string, shape ...int) graph.Node {
	return ir.Wrap[graph.Node](b.Graph.Named(ir.Input, name, shape...))
}

// Var returns one of the engine's variables.
func (b *Builder) Var(name string, shape ...int) graph.Node {
	return ir.Wrap[graph.Node](b.Graph.Named(ir.Var, name, shape...))
}

// Inputs returns a node for each field of a feed, which will be fed under prefix and its name.
func (b *Builder) Inputs(prefix string, f Feed) task.Nodes {
	nodes := task.Nodes{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if name != trace.KeysInput {
			nodes[name] = b.Input(prefix+name, f[name].Shape...)
		}
	}
	return nodes
}

// Begin starts a pass over a batch. It has no outputs yet.
func (b *Builder) Begin(batch Feed) task.Pass {
	clock := b.Input(clockInput, 2)
	started := map[string]bool{}
	if b.Task != nil {
		for i, objective := range b.Task.Objectives {
			started[objective.Name] = b.Waiting == nil || !b.Waiting[i]
		}
	}
	return task.Pass{
		Started: started,
		Scope:   trace.Wrap[nn.Scope](trace.Place{Trace: &b.Trace}),
		Batch:   b.Inputs("", batch),
		Step:    Element(clock, 0), Epoch: Element(clock, 1),
	}
}

// Forward starts a pass over a batch, and runs the model.
func (b *Builder) Forward(batch Feed) task.Pass {
	p, inputs := b.Begin(batch), task.Nodes{}
	for _, name := range b.Task.Inputs {
		inputs[name] = p.Batch[name]
		if !inputs[name].Present() {
			b.Graph.Fail("the samples have no field %q", name)
		}
	}
	for _, name := range b.Task.Optional {
		if p.Batch[name].Present() {
			inputs[name] = p.Batch[name]
		}
	}
	p.Outputs = b.forward(p.Scope, inputs)
	return p
}

// Terms returns one objective's terms, each with a scalar sum and count, and records both in totals.
func (b *Builder) Terms(p task.Pass, objective int, totals task.Nodes) []task.Term {
	o := b.Task.Objectives[objective]
	b.Graph.Layer = "loss"
	terms := o.Loss(p)
	for i := range terms {
		t := &terms[i]
		if !t.Count.Present() {
			t.Count = t.Sum.Scalar(float64(p.Batch[b.Task.Inputs[0]].Dim(0)))
		}
		key := score.TermKey(b.Task, objective, t.Name)
		switch {
		case t.Sum.Size() != 1 || t.Count.Size() != 1:
			b.Graph.Fail("term %q has a sum of shape %v and a count of shape %v, but both must be single numbers",
				t.Name, t.Sum.Shape(), t.Count.Shape())
		case totals[key].Present():
			b.Graph.Fail("two terms are named %q", t.Name)
		}
		t.Sum = graph.Reshape(t.Sum)
		t.Count = graph.StopGradient(graph.Reshape(t.Count))
		totals[key] = Vector(t.Sum, t.Count)
	}
	return terms
}

// Element returns one scalar of a vector.
func Element(vector graph.Node, i int) graph.Node {
	return graph.Reshape(graph.Slice(vector, 0, i, i+1))
}

// Vector flattens and concatenates some arrays.
func Vector(arrays ...graph.Node) graph.Node {
	flat := make([]graph.Node, len(arrays))
	for i, x := range arrays {
		flat[i] = graph.Reshape(x, -1)
	}
	return graph.Concat(0, flat[0], flat[1:]...)
}
