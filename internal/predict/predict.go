// Package predict runs a model on whole samples of any size, for every task.
package predict

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/pass"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/internal/trace"
	"github.com/stipple-ml/stipple/task"
)

// A Predictor uses weights that are already in its engine, and changes nothing there.
type Predictor struct {
	Engine    engine.Engine
	Task      *task.Task
	Settings  config.Predict
	Precision string
	Prefix    string // before the weights' names, such as "ema/"

	programs pass.Cache[*pass.Program]
}

// ErrNotFinite stands in for a prediction that would look plausible and mean nothing.
var ErrNotFinite = errors.New("the model's outputs are not finite")

func (p *Predictor) builder() *pass.Builder {
	b := &pass.Builder{Task: p.Task}
	b.Storage = func(v *trace.Variable) string { return p.Prefix + v.Name }
	return b
}

// Outputs returns the model's outputs on the sample's grid. With flip, they are the
// mean of those for the sample and for its mirror image.
func (p *Predictor) Outputs(ctx context.Context, s data.Sample, flip bool) (data.Sample, error) {
	inputs := data.Sample{ID: s.ID, Fields: maps.Clone(s.Fields)}
	maps.DeleteFunc(inputs.Fields, func(name string, _ data.Field) bool { return !slices.Contains(p.Task.Inputs, name) })
	outputs, err := tiled(ctx, inputs, p.Settings, p.forward)
	if err != nil || !flip {
		return outputs, err
	}
	x := len(s.Space()) - 1
	mirrored, err := tiled(ctx, data.Flip(inputs, x), p.Settings, p.forward)
	if err != nil {
		return outputs, err
	}
	for name, f := range data.Flip(mirrored, x).Fields {
		mean := outputs.Fields[name].Values
		for i, v := range f.Values {
			mean[i] = (mean[i] + v) / 2
		}
	}
	return outputs, nil
}

// Decode turns outputs into the task's prediction.
func (p *Predictor) Decode(outputs data.Sample) data.Sample {
	if p.Task.Decode == nil {
		return outputs
	}
	return p.Task.Decode(outputs)
}

func (p *Predictor) forward(inputs data.Sample) (data.Sample, error) {
	outputs := data.Sample{ID: inputs.ID, Fields: map[string]data.Field{}}
	part, err := loader.Stack(inputs)
	if err != nil {
		return outputs, err
	}
	results, err := p.run("forward", part.Fields, config.Clock{}, func() task.Nodes { return p.builder().Forward(part.Fields).Outputs })
	for name, t := range results {
		if err == nil && !tensor.Finite(t.Values...) {
			err = fmt.Errorf("%w, on %s", ErrNotFinite, inputs.ID)
		}
		outputs.Fields[name] = data.Field{Kind: data.Image, Shape: t.Shape[1:], Values: t.Values}
	}
	return outputs, err
}

// Losses measures outputs against a sample, by the objectives that have started.
func (p *Predictor) Losses(s, outputs data.Sample, now config.Clock) (task.Totals, error) {
	const prefix = "output "
	part, err := loader.Stack(s)
	if err != nil {
		return nil, err
	}
	given, feed := pass.Feed{}, maps.Clone(part.Fields)
	for name, f := range outputs.Fields {
		given[name] = tensor.Tensor{Shape: append([]int{1}, f.Shape...), Values: f.Values}
		feed[prefix+name] = given[name]
	}
	var started []int
	for i, o := range p.Task.Objectives {
		if now.Step >= o.Start {
			started = append(started, i)
		}
	}
	results, err := p.run(fmt.Sprint("losses", started), feed, now, func() task.Nodes {
		b, totals := p.builder(), task.Nodes{}
		measured := b.Begin(part.Fields)
		measured.Outputs = b.Inputs(prefix, given)
		for _, objective := range started {
			b.Terms(measured, objective, totals)
		}
		return totals
	})
	return pass.Totals(results), err
}

func (p *Predictor) run(name string, feed pass.Feed, now config.Clock, build func() task.Nodes) (pass.Feed, error) {
	program, err := p.programs.Get(name+pass.Signature(feed), func() (*pass.Program, error) {
		return pass.Compile(p.Engine, pass.Mode{Precision: p.Precision}, build(), nil)
	})
	if err != nil {
		return nil, err
	}
	results, err := program.Run(feed, pass.Clock(now))
	if err != nil {
		return nil, err
	}
	return results, p.Engine.Sync()
}
