// Package tasks says what a built-in task provides beyond a [task.Task]: how its
// data lies on disk, what it plans, and how its predictions are written.
package tasks

import (
	"context"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/trace"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A Kind is one value of the config key task.
type Kind struct {
	Name   string
	Schema dataset.Schema
	// Target is the field that another tool's predictions stand for.
	Target string
	// Extras are further fields that predictions may have, each in a subfolder of its name.
	Extras []string
	// Configure claims the model, loss and eval settings, and suggests the task's own defaults.
	Configure func(*config.Config) (Setup, error)
	// Demo writes synthetic data in the ordinary layout, and returns a config for it.
	Demo func(root string) (yaml string, err error)
}

// A Setup is a task with its config.
type Setup interface {
	// Plan suggests the settings that suit some surveyed data.
	Plan(*dataset.Sets)
	// Task builds the task, once the data settings are complete.
	Task() (*task.Task, error)
	// Augmentation gives what turns a training sample into the network's.
	Augmentation(*dataset.Sets) (loader.Transform, error)
	// Scoring says how stipple eval goes about it.
	Scoring() Scoring
	// Results writes predictions into a folder.
	Results(dir string, warn Warn) Results
}

// Warn tells the user of something that did not stop the work.
type Warn func(format string, args ...any)

// Scoring is what an evaluation adds to a task.
type Scoring struct {
	// Metrics are those that validation does not take the time for.
	Metrics []task.Metric
	// Protocol says how the figures are defined.
	Protocol map[string]any
	// Needs lists figures without any of which nothing was measured, and Remedy says what would give one.
	Needs  []string
	Remedy string
}

// Coverage names the figure for the share of known pixels at which a prediction has a value.
const Coverage = "coverage"

// Covering is that figure, as a mean over the samples that have a known pixel.
func Covering(count func(sample, prediction data.Sample) (covered, known int)) task.Metric {
	return task.Metric{
		Score: func(sample, prediction data.Sample) task.Totals {
			covered, known := count(sample, prediction)
			return task.Totals{Coverage: {float64(covered) / float64(max(known, 1)), float64(min(known, 1))}}
		},
		Figures: func(t task.Totals) task.Figures {
			sums := append(slices.Clone(t[Coverage]), 0, 0)
			return task.Figures{Coverage: sums[0] / sums[1]}
		},
	}
}

// Dense is a network that gives some outputs for each pixel.
type Dense interface {
	Apply(s nn.Scope, input graph.Node, outputs int) graph.Node
}

// A Refiner is a [Setup] whose settings change what its data looks like.
type Refiner interface{ Refine(*dataset.Schema) }

// A Vetter is a [Setup] with settings under which its model's figures would mean nothing.
type Vetter interface {
	// Vet is given each surveyed sample that the model is to be validated or evaluated on.
	Vet(*dataset.Entry) error
}

// A Tuner is a [Setup] with its own ways to predict.
type Tuner interface{ Prediction() predict.Options }

// An Importer is a [Setup] that fits its settings to another program's weights.
type Importer interface {
	Import(checkpoint.Tensors, Warn)
}

// A Loader reads weights, as model.pretrained names them.
type Loader func(spec string) (checkpoint.Tensors, error)

// A Borrower is a [Setup] that uses other pretrained networks.
type Borrower interface {
	// LossWeights gives the values of variables that only losses use.
	LossWeights(Loader, []*trace.Variable) (checkpoint.Tensors, error)
	// OpenMetrics puts the networks of metrics on an engine.
	OpenMetrics(Loader, engine.Engine) error
}

// A Decoder is [Results] that can also take files that earlier predictions wrote.
type Decoder interface {
	// Decode reports whether the entry was such a file.
	Decode(*predict.Predictor, *dataset.Entry) (bool, error)
}

// Results saves predictions.
type Results interface {
	// Run runs a case's job. It gives no fields if it has already saved all that it found.
	Run(ctx context.Context, c *dataset.Case, job predict.Job) (data.Sample, error)
	Write(c *dataset.Case, prediction data.Sample) error
	// Close writes what covers all cases.
	Close() error
}

// Subfolders lists where results may lie, within their folder.
var Subfolders = []string{"", "previews", "probabilities", "entropy", "uncertainty", "depth", "clouds", "paths", "codes", "hypotheses", "types"}

// Plain is part of [Results] that only run their jobs, and have nothing to write at the end.
type Plain struct{}

// Run implements [Results].
func (Plain) Run(ctx context.Context, _ *dataset.Case, job predict.Job) (data.Sample, error) {
	return job.Prediction(ctx)
}

// Close implements [Results].
func (Plain) Close() error { return nil }

// WriteField saves disparity, flow or depth, in the format of the path's extension.
func WriteField(path string, f data.Field) error {
	return imageio.WriteField(path, &imageio.Raster{Shape: f.Shape, Values: f.Values})
}
