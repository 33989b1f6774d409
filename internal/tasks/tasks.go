// Package tasks says what a built-in task provides beyond a [task.Task]: how its
// data lies on disk, what it plans, and how its predictions are written.
package tasks

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
	"github.com/stipple-ml/stipple/internal/train"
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
	// Subfolders are where the task writes further results, within their folder.
	Subfolders []string
	// Objects is set for a task whose results are measured. Its previews also label the slices of volumes.
	Objects *ObjectKind
	// Unlabelled says how the task can learn from images with no labels, as advice for such a folder. It may be "".
	Unlabelled string
	// Recognise judges the target files of a folder that fits an earlier task, where the config names none. It may be nil.
	// Each has a decoder, which gives the part of it that one sample has.
	Recognise func(files []string, decoders []dataset.ArrayFunc) Likelihood
	// Configure claims the task's own keys, and suggests its defaults for the shared ones.
	Configure func(*config.Config) (Setup, error)
	// Demo writes synthetic data in the ordinary layout, and returns a config for it.
	Demo func(root string) (yaml string, err error)
	// Workloads are configs for stipple bench, by name. Their train.steps is how many updates are timed.
	Workloads map[string]string
}

// ForPreview adds what the task's previews need to know of a sample's file.
func (k *Kind) ForPreview(s data.Sample, p imageio.Placement) data.Sample {
	if k.Objects == nil {
		return s
	}
	return preview.Placed(s, p)
}

// A Likelihood says whether some data is meant for a task.
type Likelihood int

// The likelihoods. A task that is possible is mentioned, and one that is certain is taken.
const (
	Unlikely Likelihood = iota
	Possible
	Certain
)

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
	// Hooks is called once, straight after [Kind.Configure].
	Hooks() Hooks
}

// A Tuner chooses how predictions are to be finished, by some of them and their truths.
type Tuner interface {
	Add(sample, prediction data.Sample)
	// Choose gives settings as key=value, or none if no change would help.
	Choose() []string
}

// Warn tells the user of something that did not stop the work.
type Warn func(format string, args ...any)

// LoadWeights reads weights, as model.pretrained names them.
type LoadWeights func(spec string) (checkpoint.Tensors, error)

// Hooks are what only some tasks need, in the order in which they are called. Any may be nil.
type Hooks struct {
	// Exports are the networks from PyTorch that the model has besides that of model.file.
	Exports []*Export
	// BeforeListing fits the schema to the settings, before any file is looked for.
	BeforeListing func(*dataset.Schema)
	// PlannedWeights names the pretrained encoder that the plan should start from with some surveyed samples, if any.
	// A task that has this hook takes a head over any encoder, and has presets of its own.
	PlannedWeights func([]*dataset.Entry) string
	// ReadyModel names the built-in model that the plan should fine-tune, if any. The task must offer its network.
	ReadyModel func() string
	// OnViewing adds to what the dashboard's viewer shows, which is otherwise the inputs and the target.
	OnViewing func(v *viewer.Subject, sample, prediction data.Sample)
	// OnCheckingKeys lists the conditions under which the task's keys act, once the settings are complete.
	OnCheckingKeys func() []config.Dependency
	// BeforeScoring is given each surveyed sample that the model is to be validated or
	// evaluated on. It refuses one for which the metrics would mean nothing.
	BeforeScoring func(*dataset.Entry) error
	// OnEngineOpen loads the pretrained networks that metrics use.
	OnEngineOpen func(LoadWeights, engine.Engine) error
	// OnFreshRun gives the initial values of variables that only losses use.
	OnFreshRun func(LoadWeights, []*trace.Variable) (checkpoint.Tensors, error)
	// BeforeTraining gives the means to tell that a run's model has degenerated, once the settings are complete.
	BeforeTraining func() *train.Diagnosis
	// OnFineTune lists what names output channels besides data.classes, by key, so that those channels can be matched by name.
	OnFineTune func() map[string][]string
	// BeforePredicting adjusts the shared tiler, once the settings are complete.
	BeforePredicting func(*predict.Options)
	// OnCrossValidation gives the means to choose settings by the out-of-fold predictions, or nil.
	OnCrossValidation func() Tuner
	// BeforeReturning picks what a Go program gets, from a prediction that holds several versions of the target.
	BeforeReturning func(prediction data.Sample) data.Sample
	// OnImport fits the settings to another program's weights.
	OnImport func(checkpoint.Tensors, Warn)
	// OnBenchSample adds the fields that are not in the schema to a benchmark's random sample.
	OnBenchSample func(data.Sample)
}
