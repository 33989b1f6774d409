// Package tasks says what a built-in task provides beyond a [task.Task]: how its
// data lies on disk, what it plans, and how its predictions are written.
package tasks

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/predict"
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

// A Refiner is a [Setup] whose settings change what its data looks like.
type Refiner interface{ Refine(*dataset.Schema) }

// A Vetter is a [Setup] with settings under which its model's figures would mean nothing.
type Vetter interface {
	// Vet is given each surveyed sample that the model is to be validated or evaluated on.
	Vet(*dataset.Entry) error
}

// A Tuner is a [Setup] with its own ways to predict.
type Tuner interface{ Prediction() predict.Options }

// A Deliverer is a [Setup] whose predictions hold several versions of the target, for metrics to compare.
type Deliverer interface {
	// Deliver gives the prediction with the version that a user gets under the target's name.
	Deliver(prediction data.Sample) data.Sample
}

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
