package training

import (
	"context"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// buildLoop builds the task, the loader and the learner, and gives a fresh run its initial weights.
func (j *job) buildLoop(ctx context.Context) error {
	t, err := j.BuildTask()
	if err := j.World.SyncError(err); err != nil {
		return err
	}
	if j.resume.fresh() {
		if err := j.planMemory(t); err != nil {
			return err
		}
	}
	run, err := j.assemble(t)
	if err := j.World.SyncError(err); err != nil {
		return err
	}
	if err := j.onRankZero(func() error { return j.drawTrainingData(t) }); err != nil {
		return err
	}
	if err := j.OpenMetrics(ctx, j.World, j.Engine, j.console); err != nil {
		return err
	}
	j.logSummary(run.Learner)
	if j.resume.fresh() {
		if err := j.initialise(ctx, run.Learner); err != nil {
			return err
		}
	}
	j.run = run
	j.loop, err = train.New(run)
	return j.World.SyncError(err)
}

// drawTrainingData makes the contact sheet of a fresh run, which is saved once the folder may be changed.
func (j *job) drawTrainingData(t *task.Task) (err error) {
	if j.resume.fresh() && j.Log.Previews > 0 && j.sets.Train.Entries != nil {
		j.recorder.contactSheet, err = j.contactSheet(t, j.sets.Train.Entries, 2*j.Log.Previews)
	}
	return err
}

func (j *job) assemble(t *task.Task) (run train.Run, err error) {
	run = train.Run{
		Config: j.Config, Prediction: j.PredictOptions(), Resume: j.resume.snapshot, Recorder: j.recorder,
		Sinks: append([]task.Sink{j.recorder}, j.options.Sinks...), Callbacks: j.options.Callbacks,
	}
	reader := read.NewReader(&j.Data, j.Kind.Schema, j.CacheMB(sysmem.Share(j.World.LocalPeers+1)))
	reader.Vet, run.Refresh = vetOverwrite(j.sets), j.refreshData(reader)
	run.Unfinished = !j.resume.fresh() && !j.resume.record.Loop.Ended(j.resume.recipe.Config)
	if j.Hooks.BeforeTraining != nil {
		run.Diagnosis = j.Hooks.BeforeTraining()
	}
	for _, set := range j.sets.Val {
		run.Validation = append(run.Validation, train.Set{
			Name: set.Name, Data: reader.Dataset(set.Entries), Digest: inventory.Digest(set),
			ForPreview: func(i int, s data.Sample) data.Sample { return j.Kind.ForPreview(s, set.Entries[i].Placement) },
		})
	}
	run.Loader, err = j.newLoader(t, reader.Training(j.sets.Train.Entries))
	if err != nil {
		return run, err
	}
	first, err := run.Loader.First(1)
	if err != nil {
		return run, err
	}
	example, err := loader.Stack(first...)
	if err != nil {
		return run, err
	}
	if err := j.checkMemory(t, example.Fields); err != nil {
		return run, err
	}
	run.Learner, err = train.NewLearner(j.Engine, j.World, t, j.Config, example)
	return run, err
}

func (j *job) newLoader(t *task.Task, samples data.Dataset) (*loader.Loader, error) {
	sets := j.sets
	if samples.Len() == 0 {
		samples, sets.Repeats, sets.Weights = placeholder{}, []int{100 * j.Train.Batch}, []float64{1}
	}
	augment, err := j.Setup.Augmentation(sets)
	if err != nil {
		return nil, err
	}
	sampler, err := loader.NewSampler(j.Config, sets.Repeats, sets.Weights)
	if err != nil {
		return nil, err
	}
	return &loader.Loader{
		Sampler: sampler, Data: samples, Transform: withTargets(t, j.Parts.After(augment)),
		Accumulate: j.Train.Accumulate, Prefetch: j.Data.Prefetch, World: j.World,
	}, j.CheckBatchSize(j.World)
}

// withTargets derives the targets that losses need, after augmentation.
func withTargets(t *task.Task, augment loader.Transform) loader.Transform {
	if t.Prepare == nil {
		return augment
	}
	return func(s data.Sample, r *rand.Rand) data.Sample { return t.Prepare(augment(s, r)) }
}

// placeholder stands in where all training samples are generated.
type placeholder struct{}

func (placeholder) Len() int { return 1 }

func (placeholder) Sample(int) (data.Sample, error) { return data.Sample{}, nil }
