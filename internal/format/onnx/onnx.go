// Package onnx writes a traced network as an ONNX model.
//
// A trace holds plain numbers where a model used the size of its input. To make axes dynamic (free),
// symbolic shapes are inferred: the network is traced at many sizes, and each number that varies is
// matched with a formula that gives it in every trace. An axis for which that fails is static (fixed).
package onnx

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// An Axis is one size of a network's inputs, such as the batch or the height.
type Axis struct {
	Name  string
	Size  int // one that the network takes, which stands if the axis is fixed
	Fixed bool
	Why   error // the reason, where [Convert] had to fix it
}

// A Network is what [Convert] takes.
type Network struct {
	Axes []Axis
	// Trace builds the named outputs in a new graph that is Verbatim, given a size for each axis.
	Trace   func(sizes []int) (map[string]*ir.Node, error)
	Weights map[string]tensor.Tensor
}

// A Port is an input or an output. One of three or more axes has its channels second, and not last.
type Port struct {
	Field string   // its name in the trace
	Name  string   // in the file: the same, unless that is taken or has spaces
	Shape []string // numbers, and formulas in the free axes
}

// A Model is ready to be written.
type Model struct {
	Axes            []Axis
	Inputs, Outputs []Port
	// Refusal is why the network did not take one of the sizes tried, or nil if it took all.
	Refusal error
	// Metadata becomes the file's metadata_props.
	Metadata map[string]string

	graph *builder
}

// Convert leaves free as many of the axes as it can, of those that are not fixed already.
func Convert(n Network) (*Model, error) {
	m, err := convert(n, n.Axes)
	if err == nil {
		return m, nil
	}
	axes := slices.Clone(n.Axes)
	for i := range axes {
		axes[i].Fixed = true
	}
	m, err = convert(n, axes)
	if err != nil {
		return nil, err
	}
	for i, given := range n.Axes {
		axes[i] = given
		if given.Fixed {
			continue
		}
		if freer, err := convert(n, axes); err == nil {
			m = freer
		} else {
			axes[i].Fixed, axes[i].Why = true, err
		}
	}
	m.Axes = axes
	return m, nil
}

func convert(n Network, axes []Axis) (*Model, error) {
	s, err := probe(n, axes)
	if err != nil {
		return nil, err
	}
	m := &Model{Axes: axes, Refusal: s.refusal, Metadata: map[string]string{}}
	return m, ir.Catch(func() { translate(m, s, n.Weights) })
}

// fail abandons a conversion because of one node.
func fail(n *ir.Node, format string, args ...any) {
	n.Graph.Layer = n.Layer
	n.Graph.Fail(format, args...)
}
