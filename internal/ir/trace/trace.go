// Package trace records what a model declares while it builds a graph: its
// parameters, its buffers and their new values. Package nn is its public face.
package trace

import (
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Variable is a parameter, which is learnt, or a buffer, which a layer sets.
type Variable struct {
	Name   string
	Shape  []int
	Buffer bool
	Init   func(r *rand.Rand, values []float32)

	Node    *ir.Node // a buffer's latest value
	Changed bool
}

// Initial returns the value that a run with this seed starts from. It depends on
// the variable's name, so adding a layer does not change the others.
func (v *Variable) Initial(runSeed int) tensor.Tensor {
	t := tensor.Tensor{Shape: v.Shape, Values: make([]float32, ir.Size(v.Shape))}
	v.Init(seed.Rand(runSeed, "init "+v.Name), t.Values)
	return t
}

// A Trace is one pass through a model. The zero value traces for prediction.
type Trace struct {
	Graph ir.Graph
	// Trains reports whether the layer at a path is in training mode. Nil means none is.
	Trains func(path string) bool
	// Storage names the engine's variable that holds v. Nil means v's own name.
	Storage func(v *Variable) string

	// MCDropout keeps dropout on outside training, for Monte Carlo dropout.
	MCDropout bool
	// SyncBatchNorm takes batch statistics over all workers.
	SyncBatchNorm bool

	Variables []*Variable
	byName    map[string]*Variable
	draws     map[string]int
}

// KeysInput names the input of [batch, 2] that seeds each sample's random numbers.
const KeysInput = "random keys"

// ZeroKeys is a value for [KeysInput].
func ZeroKeys(batch int) tensor.Tensor {
	return tensor.Tensor{Shape: []int{batch, 2}, Values: make([]float32, 2*batch)}
}

// maxVariables ends the trace of a model that is endlessly deep.
const maxVariables = 1 << 15

// Declare returns the variable with v's name, which is v unless it was declared before.
func (t *Trace) Declare(v *Variable) *Variable {
	if known := t.byName[v.Name]; known != nil {
		if !slices.Equal(known.Shape, v.Shape) || known.Buffer != v.Buffer {
			t.Graph.Fail("%s is used with shape %v and with shape %v: give each layer its own name", v.Name, known.Shape, v.Shape)
		}
		return known
	}
	if len(t.Variables) == maxVariables {
		t.Graph.Fail("the model has over %d parameter tensors and buffers: give it fewer layers", maxVariables)
	}
	storage := v.Name
	if t.Storage != nil {
		storage = t.Storage(v)
	}
	v.Node = t.Graph.Named(ir.Var, storage, v.Shape...)
	if t.byName == nil {
		t.byName = map[string]*Variable{}
	}
	t.byName[v.Name] = v
	t.Variables = append(t.Variables, v)
	return v
}

// Lookup returns a declared variable, or nil.
func (t *Trace) Lookup(name string) *Variable { return t.byName[name] }

// Uniform returns fresh random numbers of [batch, ...] for the layer at a path.
func (t *Trace) Uniform(path string, shape []int) *ir.Node {
	if len(shape) == 0 {
		t.Graph.Fail("random numbers need a batch axis")
	}
	if t.draws == nil {
		t.draws = map[string]int{}
	}
	t.draws[path]++
	salt := ir.Mix(crc32.ChecksumIEEE([]byte(path))+uint32(t.draws[path])) >> 1
	return t.Graph.Add(ir.Random, shape, ir.Attr{Salt: salt}, t.Graph.Named(ir.Input, KeysInput, shape[0], 2))
}

// A Place is a path within a trace.
type Place struct {
	*Trace
	Path string
}

// A Handle hides a place from everything outside this module.
type Handle struct{ place Place }

// Wrap returns the public form of a place.
func Wrap[T ~struct{ place Place }](p Place) T { return T{p} }

// Unwrap undoes [Wrap].
func Unwrap[T ~struct{ place Place }](h T) Place { return Handle(h).place }
