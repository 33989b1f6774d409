// Package engine says what it means to run a graph. Every engine passes the
// suite in package conformance.
package engine

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// An Engine holds variables and runs programs on them, for one goroutine at a time.
type Engine interface {
	// String describes the engine to a user.
	String() string
	// Set copies a value into a variable. A variable keeps the shape that it first had.
	Set(name string, value tensor.Tensor) error
	// Get returns a copy of a variable.
	Get(name string) (tensor.Tensor, error)
	// Compile prepares a program. Variables that do not exist yet start as zeros.
	Compile(*ir.Program) (Plan, error)
	// Sync waits until the outputs of every earlier run have been written.
	Sync() error
	// Close frees all memory, and with it every plan.
	Close()
}

// A Plan is a compiled program.
type Plan interface {
	// Run takes one slice for each input and output of the program. The inputs are
	// free again when it returns; the outputs are ready after [Engine.Sync].
	// A nil output is not wanted.
	Run(inputs, outputs [][]float32) error
	// Close frees what the plan alone holds.
	Close()
}

// A Reducer does all-reduces: it sums arrays over workers, which all ask for the same ones in the same
// order. An engine without one takes AllReduce for the identity.
type Reducer interface {
	// StartAllReduce is asynchronous: it replaces values with their sum by the time that wait returns.
	StartAllReduce(values []float32) (wait func())
}

// MemoryAdvice says what to do about a program that does not fit.
const MemoryAdvice = "in training, raise train.accumulate, set train.recompute, or lower train.batch or data.crop; " +
	"in validation or prediction, lower predict.tile"

// CheckShape refuses to give a variable another shape than it has.
func CheckShape(name string, has, given []int) error {
	if !slices.Equal(has, given) {
		return fmt.Errorf("variable %s has shape %v, not %v", name, has, given)
	}
	return nil
}

// CheckRun verifies the arguments of [Plan.Run].
func CheckRun(p *ir.Program, inputs, outputs [][]float32) error {
	if len(inputs) != len(p.Inputs) || len(outputs) != len(p.Outputs) {
		return fmt.Errorf("the program has %d inputs and %d outputs, not %d and %d", len(p.Inputs), len(p.Outputs), len(inputs), len(outputs))
	}
	for i, n := range p.Inputs {
		if len(inputs[i]) != ir.Size(n.Shape) {
			return fmt.Errorf("%d values do not fill input %s of shape %v", len(inputs[i]), n.Name, n.Shape)
		}
	}
	for i, n := range p.Outputs {
		if outputs[i] != nil && len(outputs[i]) != ir.Size(n.Shape) {
			return fmt.Errorf("output %d has shape %v, but room for %d values", i, n.Shape, len(outputs[i]))
		}
	}
	return nil
}

// RunOnce compiles a program, runs it and returns its outputs.
func RunOnce(e Engine, p *ir.Program, inputs ...[]float32) ([][]float32, error) {
	plan, err := e.Compile(p)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	outputs := Outputs(p)
	if err := plan.Run(inputs, outputs); err != nil {
		return nil, err
	}
	return outputs, e.Sync()
}

// Outputs makes room for a program's outputs.
func Outputs(p *ir.Program) [][]float32 {
	outputs := make([][]float32, len(p.Outputs))
	for i, n := range p.Outputs {
		outputs[i] = make([]float32, ir.Size(n.Shape))
	}
	return outputs
}
