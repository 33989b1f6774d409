package run

import (
	"context"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

func (r *recipe) newLoop(ctx context.Context, p *platform, sets *dataset.Sets, past *past, k *keeper, how Training) (train.Loop, error) {
	t, err := r.task()
	err = p.World.SyncError(err)
	if err == nil && past.snapshot == nil {
		err = r.planMemory(p, t)
	}
	if err != nil {
		return train.Loop{}, err
	}
	parts, err := r.assemble(p, t, sets)
	if err == nil && past.snapshot == nil && p.World.IsRankZero() && r.Log.Previews > 0 && sets.Train.Entries != nil {
		k.contactSheet, err = r.contactSheet(t, sets.Train.Entries, 2*r.Log.Previews)
	}
	if err := p.World.SyncError(err); err != nil {
		return train.Loop{}, err
	}
	if err := r.openMetrics(ctx, p.World, p.Engine, k.Console); err != nil {
		return train.Loop{}, err
	}
	k.describe(r, p, sets, parts.Learner)
	parts.Resume = past.snapshot
	if past.snapshot == nil {
		if err := r.initialise(ctx, parts.Learner, k.Console); err != nil {
			return train.Loop{}, err
		}
	}
	parts.Recorder = k
	parts.Sinks = append([]task.Sink{k}, how.Sinks...)
	parts.Callbacks = how.Callbacks
	loop, err := train.New(parts)
	return loop, p.World.SyncError(err)
}

func (r *recipe) assemble(p *platform, t *task.Task, sets *dataset.Sets) (train.Run, error) {
	parts := train.Run{Config: r.Config, Prediction: r.prediction()}
	reader := dataset.NewReader(&r.Data, r.kind.Schema, r.Data.CacheMB)
	for _, set := range sets.Val {
		parts.Validation = append(parts.Validation, train.Set{
			Name: set.Name, Data: reader.Dataset(set.Entries), Digest: digest(set),
		})
	}
	training := reader.Training(sets.Train.Entries)
	if training.Len() == 0 {
		training, sets.Repeats, sets.Weights = blank{}, []int{100 * r.Train.Batch}, []float64{1}
	}
	augment, err := r.setup.Augmentation(sets)
	if err != nil {
		return parts, err
	}
	sampler, err := loader.NewSampler(r.Config, sets.Repeats, sets.Weights)
	if err != nil {
		return parts, err
	}
	if err := r.checkBatchSize(p.World); err != nil {
		return parts, err
	}
	parts.Loader = &loader.Loader{
		Sampler: sampler, Data: training, Transform: prepared(t, r.parts.After(augment)),
		Accumulate: r.Train.Accumulate, Prefetch: r.Data.Prefetch, World: p.World,
	}
	first, err := parts.Loader.First(1)
	if err != nil {
		return parts, err
	}
	example, err := loader.Stack(first...)
	if err != nil {
		return parts, err
	}
	parts.Learner, err = train.NewLearner(p.Engine, p.World, t, r.Config, example)
	return parts, err
}

// checkBatchSize refuses batches that would fill the memory before the engine could object.
func (r *recipe) checkBatchSize(w cluster.World) error {
	const bytesPerValue = 2 * 4 // in its sample, and again in its batch
	samples := float64(r.Train.Batch) / float64(w.Size()) * float64(r.Data.Prefetch+2)
	bytes := bytesPerValue * samples * tensor.Volume(r.sampleSpace()) * float64(*r.Data.Channels+1)
	if limit := float64(sysmem.Memory()); limit > 0 && bytes > limit {
		return r.Errorf("train.batch", "of %d with a data.crop of %v needs %.0f GB just for loading, "+
			"and this machine has %.0f GB: lower one of them",
			r.Train.Batch, r.Data.Crop, bytes/(1<<30), limit/(1<<30))
	}
	return nil
}

func prepared(t *task.Task, augment loader.Transform) loader.Transform {
	if t.Prepare == nil {
		return augment
	}
	return func(s data.Sample, r *rand.Rand) data.Sample { return t.Prepare(augment(s, r)) }
}

// blank stands in where all training samples are generated.
type blank struct{}

func (blank) Len() int { return 1 }

func (blank) Sample(int) (data.Sample, error) { return data.Sample{}, nil }
