// Package nn provides layers with named parameters.
//
// A model is an ordinary function from a [Scope] and nodes to nodes. It is traced
// once for each input shape and mode, so it must keep no state of its own. Names,
// layouts and initial distributions follow PyTorch's.
package nn

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// A Scope is a place in a model, such as encoder.0.conv1. Using one scope twice shares its weights.
type Scope trace.Handle

// In returns the scope of a part.
func (s Scope) In(name string) Scope {
	p := trace.Unwrap(s)
	p.Path = s.fullName(name)
	p.Graph.Layer = p.Path
	return trace.Wrap[Scope](p)
}

// Training reports whether this part is in training mode, not eval mode. It is false in validation
// and prediction, and while the part is frozen.
func (s Scope) Training() bool {
	p := trace.Unwrap(s)
	return p.Trains != nil && p.Trains(p.Path)
}

// Param returns a parameter, which the optimiser updates.
func (s Scope) Param(name string, init Init, shape ...int) graph.Node {
	return s.declare(name, init, shape, false)
}

// Buffer returns a value that is saved with the model and only changed by [Scope.SetBuffer].
func (s Scope) Buffer(name string, init Init, shape ...int) graph.Node {
	return s.declare(name, init, shape, true)
}

// SetBuffer gives a buffer a new value, which is kept if the update succeeds.
// It does nothing unless the scope is training.
func (s Scope) SetBuffer(name string, value graph.Node) {
	p := trace.Unwrap(s)
	v := p.Lookup(s.fullName(name))
	if v == nil || !v.Buffer || !slices.Equal(v.Shape, value.Shape()) {
		p.Graph.Fail("there is no buffer %s of shape %v", s.fullName(name), value.Shape())
	}
	if s.Training() {
		v.Node = ir.Unwrap(graph.StopGradient(value))
		v.Changed = true
	}
}

// Random returns numbers from [0, 1) in a shape whose first axis is the batch.
// A sample gets the same numbers however its batch is split.
func (s Scope) Random(shape ...int) graph.Node {
	p := trace.Unwrap(s)
	return ir.Wrap[graph.Node](p.Uniform(p.Path, shape))
}

func (s Scope) declare(name string, init Init, shape []int, buffer bool) graph.Node {
	p := trace.Unwrap(s)
	name = s.fullName(name)
	if strings.Contains(name, "/") {
		p.Graph.Fail("the name %q has a slash, which checkpoints reserve", name)
	}
	v := p.Declare(&trace.Variable{Name: name, Shape: slices.Clone(shape), Buffer: buffer, Init: init})
	return ir.Wrap[graph.Node](v.Node)
}

func (s Scope) fullName(name string) string {
	return strings.TrimPrefix(trace.Unwrap(s).Path+"."+name, ".")
}

// enter attributes new nodes to this layer, and after leave to the part that holds it.
func (s Scope) enter() (leave func()) {
	p := trace.Unwrap(s)
	p.Graph.Layer = p.Path
	return func() { p.Graph.Layer = p.Path[:max(strings.LastIndex(p.Path, "."), 0)] }
}

// An Init fills a new parameter or buffer.
type Init func(r *rand.Rand, values []float32)

// Constant starts every element at one value.
func Constant(value float64) Init {
	return func(_ *rand.Rand, values []float32) {
		for i := range values {
			values[i] = float32(value)
		}
	}
}

// Uniform draws uniformly between -bound and bound.
func Uniform(bound float64) Init {
	return func(r *rand.Rand, values []float32) {
		for i := range values {
			values[i] = float32((2*r.Float64() - 1) * bound)
		}
	}
}

// Normal draws from a normal distribution.
func Normal(mean, deviation float64) Init {
	return func(r *rand.Rand, values []float32) {
		for i := range values {
			values[i] = float32(mean + r.NormFloat64()*deviation)
		}
	}
}
