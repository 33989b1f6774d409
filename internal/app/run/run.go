// Package run assembles trainings, predictions and evaluations from configs. The
// command line and the Go API both call it.
package run

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/autoencode"
	"github.com/stipple-ml/stipple/internal/tasks/custom"
	"github.com/stipple-ml/stipple/internal/tasks/depth"
	"github.com/stipple-ml/stipple/internal/tasks/nuclei"
	"github.com/stipple-ml/stipple/internal/tasks/segment"
	"github.com/stipple-ml/stipple/internal/tasks/stereoflow"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// kinds is in the order in which they are tried on data.
var kinds = []tasks.Kind{segment.Kind, nuclei.Kind, stereoflow.Stereo, stereoflow.Flow, depth.Kind, autoencode.Kind}

func findKind(name string) (tasks.Kind, error) {
	if slices.Contains(custom.Tasks.Names(), name) {
		return custom.Kind(name), nil
	}
	names := custom.Tasks.Names()
	for _, kind := range kinds {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return tasks.Kind{}, fault.Unknown("task", name, names)
}

// fittingTasks names those that have all their fields in a config's data.
func fittingTasks(c *config.Config) (names []string) {
	if c.Data.Root == "" && c.Data.Manifest == "" {
		return nil
	}
	for _, kind := range kinds {
		if !kind.Schema.Bare && kind.Schema.Fits(config.Source{Root: c.Data.Root, Manifest: c.Data.Manifest}) {
			names = append(names, kind.Name)
		}
	}
	return names
}

// A recipe is a config that its task has checked.
type recipe struct {
	*config.Config
	kind  tasks.Kind
	setup tasks.Setup
	parts custom.Parts

	// For fine-tuning: the config as it was given, and the model to start from.
	written *config.Config
	origin  *checkpoint.File
}

// newRecipe takes the results of loading a config. Without a task, the data decides.
func newRecipe(c *config.Config, err error) (*recipe, error) {
	if err != nil {
		return nil, err
	}
	if !c.Given("task") {
		candidates := append(fittingTasks(c), c.Task)
		c.Suggest("task", candidates[0])
	}
	r := &recipe{Config: c}
	r.kind, err = findKind(c.Task)
	if err != nil {
		return nil, c.Errorf("task", "names an %v", err)
	}
	r.setup, err = r.kind.Configure(c)
	if refiner, ok := r.setup.(tasks.Refiner); ok && err == nil {
		refiner.Refine(&r.kind.Schema)
	}
	if err == nil {
		r.parts, err = custom.Claim(c)
		r.kind.Schema.Supplier = r.parts.Data
	}
	return r, cmp.Or(err, c.Conflict())
}

// loadSource reads the config that a config file, a data folder, a manifest or a run folder stands for.
func loadSource(source string, overrides []string) (*config.Config, error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, fault.Unreadable(source, err)
	}
	path, err := filepath.Abs(source)
	switch {
	case err != nil:
		return nil, err
	case runfolder.IsRun(source):
		return config.Load(filepath.Join(source, runfolder.Config), overrides...)
	case info.IsDir():
		return config.Parse("defaults", "", append([]string{"data.root=" + path}, overrides...)...)
	case dataset.IsManifest(source):
		return config.Parse("defaults", "", append([]string{"data.manifest=" + path}, overrides...)...)
	}
	return config.Load(source, overrides...)
}

// task builds the task, once the settings are complete.
func (r *recipe) task() (*task.Task, error) {
	if err := r.CheckData(); err != nil {
		return nil, err
	}
	t, err := r.setup.Task()
	if err == nil {
		r.parts.Amend(t)
	}
	return t, err
}

// prediction is what the task asks of it, once the settings are complete.
func (r *recipe) prediction() predict.Options {
	if tuner, ok := r.setup.(tasks.Tuner); ok {
		return tuner.Prediction()
	}
	return predict.Options{}
}

// sampleSpace is the size of a training sample.
func (r *recipe) sampleSpace() []int {
	space := r.Data.CropSpace()
	if space == nil {
		space = config.Sides([]int{64}, r.Data.NetworkDims())
	}
	if len(r.Data.Views) > 0 {
		return append([]int{len(r.Data.Views)}, space...)
	}
	return space
}

// trace runs the model on the shapes of one training sample, without computing anything.
func (r *recipe) trace(t *task.Task, sampling bool) (b *program.Builder, outputs task.Nodes, err error) {
	b = &program.Builder{Task: t, Views: r.Data.Views}
	b.MCDropout = sampling
	example := program.Feed{}
	if r.Data.Channels == nil {
		return nil, nil, r.Errorf("data.channels", "is not set: say how many the input has")
	}
	for _, name := range t.Inputs {
		example[name] = tensor.Tensor{Shape: slices.Concat([]int{1}, r.sampleSpace(), []int{*r.Data.Channels})}
	}
	if err := ir.Catch(func() { outputs = b.Forward(example).Outputs }); err != nil {
		return nil, nil, fault.Input("the model does not fit its settings: %w", err)
	}
	return b, outputs, nil
}

// nodes lists all that some outputs need.
func nodes(outputs task.Nodes) []*ir.Node {
	var roots []*ir.Node
	for _, output := range outputs {
		roots = append(roots, ir.Unwrap(output))
	}
	return ir.Needed(roots...)
}
