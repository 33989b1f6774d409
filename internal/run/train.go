package run

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/cluster"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/disk"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/loader"
	"github.com/stipple-ml/stipple/internal/machine"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// Training describes a run to start or resume.
type Training struct {
	Source    string // a config file, a data folder or a run folder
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
	r, err := newRecipe(t.load())
	if err != nil {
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
	defer func() { err = p.leave(errors.Join(err, k.close(err))) }()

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
	sets, err := r.findData(ctx, w, past.record.HeldOut)
	if err != nil {
		return result, err
	}
	loop, err := r.newLoop(p, sets, past, k, t)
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

func (r *recipe) newLoop(p *platform, sets *dataset.Sets, past *past, k *keeper, t Training) (train.Loop, error) {
	parts, err := r.assemble(p, sets)
	if err := p.World.Agree(err); err != nil {
		return train.Loop{}, err
	}
	k.describe(r, p, sets, parts.Learner)
	if parts.Resume = past.snapshot; past.snapshot == nil && r.Train.FineTune != "" {
		if err := r.fineTune(parts.Learner, k.Say); err != nil {
			return train.Loop{}, err
		}
	}
	parts.Keeper, parts.Sinks, parts.Callbacks = k, append([]task.Sink{k}, t.Sinks...), t.Callbacks
	loop, err := train.New(parts)
	return loop, p.World.Agree(err)
}

// load reads the config that Source stands for, and settles Out.
func (t *Training) load() (*config.Config, error) {
	info, err := os.Stat(t.Source)
	if err != nil {
		return nil, fault.Unreadable(t.Source, err)
	}
	isRun := runfolder.IsRun(t.Source)
	if t.Out == "" && isRun {
		t.Out = t.Source
	}
	switch {
	case t.Out == "":
		return nil, fault.Input("say where the run should go, with --out RUN")
	case isRun:
		return config.Load(filepath.Join(t.Source, runfolder.Config), t.Overrides...)
	case info.IsDir():
		root, err := filepath.Abs(t.Source)
		if err != nil {
			return nil, err
		}
		return config.Parse("defaults", "", append([]string{"data.root=" + root}, t.Overrides...)...)
	}
	return config.Load(t.Source, t.Overrides...)
}

// findData lists and checks every file, and completes the data settings.
func (r *recipe) findData(ctx context.Context, w cluster.World, heldOut []string) (*dataset.Sets, error) {
	sets, err := dataset.Find(r.Config, r.kind.Fields, heldOut)
	if err == nil && len(sets.Train.Entries) == 0 {
		err = r.Errorf("data.root", "has no samples left for training")
	}
	if err := w.Agree(err); err != nil {
		return nil, err
	}
	entries := sets.Entries()
	if len(slices.Compact(cluster.Gather(w, digest(dataset.Set{Entries: entries})))) > 1 {
		return nil, cluster.Everywhere(fault.Input("the ranks see different files: give every machine the same data"))
	}
	if err := dataset.Survey(ctx, w, entries, r.kind.Fields); err != nil {
		return nil, err
	}
	if err = dataset.Infer(r.Config, entries); err == nil {
		err = dataset.Check(&r.Data, entries)
	}
	return sets, w.Agree(err)
}

func (r *recipe) assemble(p *platform, sets *dataset.Sets) (train.Run, error) {
	parts, t := train.Run{Config: r.Config}, r.build()
	reader := dataset.NewReader(&r.Data, r.kind.Fields, r.Data.CacheMB)
	for _, set := range sets.Val {
		parts.Validation = append(parts.Validation, train.Set{Name: set.Name, Data: reader.Dataset(set.Entries), Digest: digest(set)})
	}
	sampler, err := loader.NewSampler(r.Config, sets.Repeats, sets.Weights)
	if err != nil {
		return parts, err
	}
	if err := r.checkBatchSize(p.World); err != nil {
		return parts, err
	}
	parts.Loader = &loader.Loader{
		Sampler: sampler, Data: reader.Dataset(sets.Train.Entries), Transform: loader.Augmentation(r.Config, t.Inputs),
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
	bytes := 8 * float64(r.Train.Batch) / float64(w.Size()) * float64(ir.Size(r.Data.Crop)) * float64(*r.Data.Channels+1) * float64(r.Data.Prefetch+2)
	if limit := float64(machine.Memory()); limit > 0 && bytes > limit {
		return r.Errorf("train.batch", "of %d with a data.crop of %v needs %.0f GB just for loading, and this machine has %.0f GB: lower one of them",
			r.Train.Batch, r.Data.Crop, bytes/(1<<30), limit/(1<<30))
	}
	return nil
}
