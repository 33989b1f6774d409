package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/disk"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/machine"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// Training describes a run to start or resume.
type Training struct {
	Source    string // a config file, a data folder, a manifest or a run folder
	Overrides []string
	Out       string // may be empty if Source is a run folder
	Messages  io.Writer
	Sinks     []task.Sink
	Callbacks []task.Callback

	// Tests replace these.
	FS    disk.FS
	World cluster.World
}

// Trained says how a run ended, and where its model is.
type Trained struct {
	train.Outcome
	Model string
	Leads bool // this process is the one that reports
}

// Train starts a run, or resumes the one in its folder. It changes nothing there
// until the config and the data have passed every check.
func Train(ctx context.Context, t Training) (result Trained, err error) {
	r, err := newRecipe(loadSource(t.Source, t.Overrides))
	if err != nil {
		return result, err
	}
	if t.Out == "" && !runfolder.IsRun(t.Source) {
		return result, fault.Input("say where the run should go, with --out RUN")
	}
	t.Out = cmp.Or(t.Out, t.Source)
	if err := r.checkOutside(t.Out); err != nil {
		return result, err
	}
	p, err := openTogether(r.Config, t.World)
	if err != nil {
		return result, err
	}
	w := p.World
	if !w.Leads() {
		t.Messages = nil
	}
	k := &keeper{Console: console.New(t.Messages), config: r.Config}
	defer func() { err = p.leave(errors.Join(err, k.close(ctx, err))) }()

	if p.mpi != nil {
		p.mpi.Log = k.Note
	}
	if err := checkSameRun(w, r.Config, t.Out); err != nil {
		return result, err
	}
	past, err := k.findPast(w, t, r)
	if err != nil {
		return result, err
	}
	sets, err := r.findData(ctx, w, past)
	if err != nil {
		return result, err
	}
	loop, err := r.newLoop(ctx, p, sets, past, k, t)
	if err != nil {
		return result, err
	}
	if w.Leads() {
		past.explain(r, loop, sets, k.folder, k.Say)
		if loop.Ended() {
			err = k.reopen(past)
		} else {
			err = k.begin(past, sets, loop.Clock())
		}
	}
	if err := w.Agree(err); err != nil {
		return result, err
	}
	outcome, err := loop.Train(ctx)
	if err == nil && w.Leads() {
		k.conclude(outcome, loop.Clock(), past)
	}
	return Trained{outcome, filepath.Join(t.Out, runfolder.Model), w.Leads()}, err
}

func (r *recipe) newLoop(ctx context.Context, p *platform, sets *dataset.Sets, past *past, k *keeper, how Training) (train.Loop, error) {
	t, err := r.task()
	if err = p.World.Agree(err); err == nil && past.snapshot == nil {
		err = r.planMemory(p, t)
	}
	if err != nil {
		return train.Loop{}, err
	}
	parts, err := r.assemble(p, t, sets)
	if err == nil && past.snapshot == nil && p.World.Leads() && r.Log.Previews > 0 && sets.Train.Entries != nil {
		k.contactSheet, err = r.contactSheet(t, sets.Train.Entries, 2*r.Log.Previews)
	}
	if err := p.World.Agree(err); err != nil {
		return train.Loop{}, err
	}
	if err := r.openMetrics(ctx, p.World, p.Engine, k.Console); err != nil {
		return train.Loop{}, err
	}
	k.describe(r, p, sets, parts.Learner)
	if parts.Resume = past.snapshot; past.snapshot == nil {
		if err := r.initialise(ctx, parts.Learner, k.Console); err != nil {
			return train.Loop{}, err
		}
	}
	parts.Keeper, parts.Sinks, parts.Callbacks = k, append([]task.Sink{k}, how.Sinks...), how.Callbacks
	loop, err := train.New(parts)
	return loop, p.World.Agree(err)
}

func (r *recipe) assemble(p *platform, t *task.Task, sets *dataset.Sets) (train.Run, error) {
	parts := train.Run{Config: r.Config, Prediction: r.prediction()}
	reader := dataset.NewReader(&r.Data, r.kind.Schema, r.Data.CacheMB)
	for _, set := range sets.Val {
		parts.Validation = append(parts.Validation, train.Set{Name: set.Name, Data: reader.Dataset(set.Entries), Digest: digest(set)})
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
	bytes := 8 * float64(r.Train.Batch) / float64(w.Size()) * tensor.Volume(r.sampleSpace()) * float64(*r.Data.Channels+1) * float64(r.Data.Prefetch+2)
	if limit := float64(machine.Memory()); limit > 0 && bytes > limit {
		return r.Errorf("train.batch", "of %d with a data.crop of %v needs %.0f GB just for loading, and this machine has %.0f GB: lower one of them",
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

func (blank) Len() int                        { return 1 }
func (blank) Sample(int) (data.Sample, error) { return data.Sample{}, nil }
