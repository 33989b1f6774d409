package training

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// findData lists and checks every file. For a fresh run, it then plans. It leaves the sets
// in the job even if they have problems.
func (j *job) findData(ctx context.Context) error {
	if err := j.CheckUnused(); err != nil && j.resume.fresh() { // a run that has begun may always go on
		return j.World.SyncError(err)
	}
	sets, err := j.listData(ctx)
	if err != nil {
		return err
	}
	entries := sets.Entries()
	j.sets = sets
	j.checkSamples()
	if len(sets.Problems) == 0 && j.resume.fresh() {
		if err := j.World.SyncError(j.plan(ctx)); err != nil {
			j.sets = nil // the fault is not in the data
			return err
		}
	}
	if len(sets.Problems) == 0 {
		if err := j.World.SyncError(j.CheckDependencies(sets)); err != nil {
			j.sets = nil // the fault is not in the data
			return err
		}
		sets.Problems.Add(j.CheckScorable(entries[len(sets.Train.Entries):]))
	}
	return j.World.SyncError(sets.Problems.Err())
}

// checkSamples infers how to read the surveyed samples, and records their problems.
func (j *job) checkSamples() {
	sets := j.sets
	usable := survey.Usable(&sets.Listing, sets.Entries())
	if j.resume.fresh() && usable != nil {
		survey.Infer(&sets.Listing, j.Config, sets.Train.Entries, usable)
	}
	if spacing := len(j.Data.Spacing); spacing <= 1 || spacing == j.Data.Dims {
		survey.Compatible(&sets.Listing, usable, &j.Data)
	} else {
		sets.Problems.Add(j.CheckData())
	}
	sets.NoteSharedScale(&j.Data)
	if leaks := inventory.Leaked(sets); len(leaks) > 0 {
		sets.Note("validation will look too good, because these samples are also in the training set: %s", fault.List(leaks))
	}
	if j.Data.Folds > 0 && !j.Given("data.fold") && j.resume.fresh() {
		sets.Note("this run is fold 0 alone: to train them all, give --folds %d in place of data.folds", j.Data.Folds)
	}
	if !j.Given("task") && j.resume.fresh() {
		j.noteOtherTasks()
	}
}

// noteOtherTasks tells where the data left a choice.
func (j *job) noteOtherTasks() {
	fitting := recipe.FittingTasks(j.Config)
	others := slices.DeleteFunc(slices.Clone(fitting), func(name string) bool { return name == j.Task })
	switch {
	case len(others) == 0:
	case len(others) == len(fitting):
		j.sets.Note("the labels look like an id for each object, so the task is %s: if they are classes, set task=%s", j.Task, others[0])
	default:
		j.sets.Note("the data would also do for task=%s", strings.Join(others, " or task="))
	}
	for _, name := range recipe.Recognising(j.Config, j.Task, tasks.Possible) {
		j.sets.Note("each label is one object, so they may be ids and not classes: if they are ids, set task=%s", name)
	}
}

func (j *job) plan(ctx context.Context) error {
	j.HasGPU = j.OnGPU() || strings.HasPrefix(j.Device, "cuda")
	if j.HasGPU {
		j.Suggest("tf32", true)
	}
	if err := j.planWeights(ctx); err != nil {
		return err
	}
	j.planPreset()
	imported, err := j.Imported()
	if err != nil {
		return err
	}
	j.Setup.Plan(j.sets)
	if j.Hooks.PlannedWeights == nil && j.Preset == "best" && j.Train.Steps != nil { // a task that has no presets of its own
		j.Suggest("train.steps", tasks.BestIsLonger**j.Train.Steps)
	}
	if imported != nil {
		inputs := slices.DeleteFunc(j.Kind.Schema.Inputs().Fields, func(f dataset.Field) bool { return f.Optional })
		imported.Export().Plan(j.Config, len(inputs))
	}
	n := len(j.sets.Train.Entries)
	if j.Train.Epochs == nil && len(j.Data.Mix) == 0 && j.Data.Repeat == 1 && n > 0 && n < j.Train.Batch {
		j.Suggest("data.repeat", j.Train.Batch) // or no batch would be full
	}
	return nil
}

// planPreset is quick for a config that chooses one of the networks that came before the presets, so that it keeps its meaning.
func (j *job) planPreset() {
	if j.ChoosesNetwork() && !j.Given("model.head") && !j.OffersModel(j.Model.Name()) {
		j.Suggest("preset", "quick")
	} else {
		j.Suggest("preset", "standard")
	}
}

// orUnlabelled adds the tasks that need no labels to the error for a folder of images that fits no other.
func (j *job) orUnlabelled(err error) error {
	if j.Given("task") || recipe.FittingTasks(j.Config) != nil || j.Data.Root == "" {
		return err
	}
	parts, failure := find.New(dataset.Schema{Fields: []dataset.Field{dataset.Images}, TakesPlainImages: true}).Parts(config.Source{Root: j.Data.Root})
	if failure != nil || parts.Train.List == nil || len(parts.Train.List()) == 0 {
		return err
	}
	var ways []string
	for _, kind := range slices.Backward(recipe.BuiltIn()) {
		if kind.Unlabelled != "" {
			ways = append(ways, kind.Unlabelled)
		}
	}
	return fmt.Errorf("%w. Images with no labels do for %s", err, strings.Join(ways, " or "))
}

// planMemory splits the batch into micro-batches that fit in half the memory of the smallest rank,
// and refuses a run that cannot fit even so.
func (j *job) planMemory(t *task.Task) error {
	_, outputs, err := j.Trace(t, false)
	if err := j.World.SyncError(err); err != nil {
		return err
	}
	// Training keeps about one more array for each that a layer gives, and then some for gradients.
	const bytesPerValue = 4 * 3
	perSample := 0.0
	for _, n := range recipe.Nodes(outputs) {
		if n.IsArray() && !n.Op.Elementwise() && n.Op != ir.Var && n.Op != ir.Reshape {
			perSample += bytesPerValue * tensor.Volume(n.Shape)
		}
	}
	if budget := slices.Min(cluster.AllGather(j.World, j.Memory())) / 2; budget > 0 {
		fits := max(int(float64(budget)/perSample), 1) * j.World.Size()
		if parts := (j.Train.Batch + fits - 1) / fits; parts > 1 {
			j.Suggest("train.accumulate", parts)
		}
	}
	return j.World.SyncError(cmp.Or(j.CheckBatchSize(j.World), j.checkMemory(t, nil)))
}

// checkMemory lets a finished run through, which a smaller machine may open to send it to a tracker.
func (j *job) checkMemory(t *task.Task, example program.Feed) error {
	if !j.resume.fresh() && history.Folder(j.options.Out).Status().State == history.Finished {
		return nil
	}
	budget := recipe.Budget{Bytes: j.Memory(), Ranks: j.World.Size(), Checkpoints: !j.OnGPU() && j.World.IsRankZero()}
	return j.CheckTrainingMemory(t, example, budget)
}
