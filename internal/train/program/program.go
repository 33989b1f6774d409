package program

import (
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/task"
)

// A Program is compiled, and takes and gives arrays by name.
type Program struct {
	*ir.Program
	names []string // of the outputs
	plan  engine.Plan
}

// A Mode says how a program runs.
type Mode struct {
	Precision    string // as in the config; empty is fp32
	DataParallel bool   // all workers run it at once, and its all-reduces cover them
	Recompute    bool   // activation checkpointing; see [lower.Recompute]
	HasSamples   string // see [lower.DataParallel]
}

var narrowTypes = map[string]ir.Type{"bf16": ir.BFloat16, "fp16": ir.Float16}

// Compile prepares named outputs, and new values for named variables.
func Compile(e engine.Engine, mode Mode, outputs, updates task.Nodes) (*Program, error) {
	p := &Program{Program: &ir.Program{}, names: slices.Sorted(maps.Keys(outputs))}
	for _, name := range p.names {
		p.Outputs = append(p.Outputs, ir.Unwrap(outputs[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(updates)) {
		p.Updates = append(p.Updates, ir.Update{Name: name, Value: ir.Unwrap(updates[name])})
	}
	if mode.DataParallel {
		p.Program = lower.DataParallel(p.Program, mode.HasSamples)
	} else {
		p.Program = lower.SingleProcess(p.Program)
	}
	p.Program = lower.MixedPrecision(p.Program, narrowTypes[mode.Precision])
	if mode.Recompute {
		p.Program = lower.Recompute(p.Program)
	}
	for _, n := range p.Nodes() {
		if n.Op == ir.Input {
			p.Inputs = append(p.Inputs, n)
		}
	}
	var err error
	p.plan, err = e.Compile(p.Program)
	return p, err
}

// Run takes each input from the first feed that has it. The values of the results
// are ready after [engine.Engine.Sync].
func (p *Program) Run(feeds ...Feed) (Feed, error) {
	inputs := make([][]float32, len(p.Inputs))
	for i, n := range p.Inputs {
		for _, f := range slices.Backward(feeds) {
			if value, ok := f[n.Name]; ok {
				inputs[i] = value.Values
			}
		}
	}
	outputs := engine.Outputs(p.Program)
	results := make(Feed, len(p.names))
	for i, name := range p.names {
		results[name] = tensor.Tensor{Shape: p.Outputs[i].Shape, Values: outputs[i]}
	}
	return results, p.plan.Run(inputs, outputs)
}

// Close frees the program.
func (p *Program) Close() { p.plan.Close() }

// Totals widens a run's results.
func Totals(results Feed) task.Totals {
	totals := make(task.Totals, len(results))
	for name, t := range results {
		totals[name] = make([]float64, len(t.Values))
		for i, v := range t.Values {
			totals[name][i] = float64(v)
		}
	}
	return totals
}

// A Cache is an LRU cache of the things built for each shape and mode.
type Cache[T interface{ Close() }] struct {
	keys   []string // most recent last
	values map[string]T
}

// Get returns the value for a key. build runs within [ir.Catch].
func (c *Cache[T]) Get(key string, build func() (T, error)) (value T, err error) {
	const capacity = 32
	if i := slices.Index(c.keys, key); i >= 0 {
		c.keys = append(slices.Delete(c.keys, i, i+1), key)
		return c.values[key], nil
	}
	if mistake := ir.Catch(func() { value, err = build() }); mistake != nil {
		err = mistake
	}
	if err != nil {
		return value, err
	}
	if c.values == nil {
		c.values = map[string]T{}
	}
	if len(c.keys) == capacity {
		c.values[c.keys[0]].Close()
		delete(c.values, c.keys[0])
		c.keys = slices.Delete(c.keys, 0, 1)
	}
	c.keys, c.values[key] = append(c.keys, key), value
	return value, nil
}
