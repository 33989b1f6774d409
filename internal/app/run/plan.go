package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/autoencode"
	"github.com/stipple-ml/stipple/task"
)

// findData lists and checks every file. For a fresh run, it then plans. It gives the sets
// even if they have problems.
func (r *recipe) findData(ctx context.Context, w cluster.World, past *past) (*dataset.Sets, error) {
	unheeded := r.CheckAugment()
	if unheeded != nil && past.snapshot == nil {
		return nil, w.SyncError(unheeded)
	}
	sets, err := dataset.Find(r.Config, r.kind.Schema, past.record.HeldOut)
	if err := w.SyncError(err); err != nil {
		return nil, r.orUnlabelled(err)
	}
	if unheeded != nil { // a run that has begun may always go on
		sets.Note("%v", unheeded)
	}
	entries := sets.Entries()
	if len(slices.Compact(cluster.AllGather(w, digest(dataset.Set{Entries: entries})))) > 1 {
		return nil, cluster.OnAllRanks(fault.Input("the ranks see different files: give every machine the same data"))
	}
	if err := sets.Survey(ctx, w, entries, &r.Data); err != nil {
		return nil, err
	}
	usable := sets.Usable(entries)
	fresh := past.snapshot == nil
	if fresh && usable != nil {
		sets.Infer(r.Config, sets.Train.Entries, usable)
	}
	if spacing := len(r.Data.Spacing); spacing <= 1 || spacing == r.Data.Dims {
		sets.Fitting(usable, &r.Data)
	} else {
		sets.Problems.Add(r.CheckData())
	}
	sets.NoteSharedScale(&r.Data)
	if leaks := leaked(sets); len(leaks) > 0 {
		sets.Note("validation will look too good, because these samples are also in the training set: %s", fault.List(leaks))
	}
	others := slices.DeleteFunc(fittingTasks(r.Config), func(name string) bool { return name == r.Task })
	if len(others) > 0 && !r.Given("task") {
		sets.Note("the data would also do for task=%s", strings.Join(others, " or task="))
	}
	if len(sets.Problems) == 0 && fresh {
		r.setup.Plan(sets)
		n := len(sets.Train.Entries)
		if r.Train.Epochs == nil && len(r.Data.Mix) == 0 && r.Data.Repeat == 1 && n > 0 && n < r.Train.Batch {
			r.Suggest("data.repeat", r.Train.Batch) // or no batch would be full
		}
	}
	if len(sets.Problems) == 0 {
		sets.Problems.Add(r.vet(entries[len(sets.Train.Entries):]))
	}
	return sets, w.SyncError(sets.Problems.Err())
}

// orUnlabelled adds the tasks that need no labels to the error for a folder that fits no other.
func (r *recipe) orUnlabelled(err error) error {
	if r.Given("task") || fittingTasks(r.Config) != nil || r.Data.Root == "" {
		return err
	}
	parts, failure := (&dataset.Finder{Schema: autoencode.Kind.Schema}).Parts(config.Source{Root: r.Data.Root})
	if failure != nil || parts.Train.List == nil || len(parts.Train.List()) == 0 {
		return err
	}
	return fmt.Errorf("%w. Images with no labels do for task=autoencode or, as the frames of a video, for task=depth", err)
}

// vet finds the first reason why the model cannot be scored on some surveyed entries.
func (r *recipe) vet(entries []*dataset.Entry) error {
	if vetter, ok := r.setup.(tasks.Vetter); ok {
		for _, e := range entries {
			if err := vetter.Vet(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// planMemory splits the batch into parts that fit in half the memory of the smallest worker.
func (r *recipe) planMemory(p *platform, t *task.Task) error {
	_, outputs, err := r.trace(t, false)
	if err := p.World.SyncError(err); err != nil {
		return err
	}
	// Training keeps about one more array for each that a layer gives, and then some for gradients.
	const bytesPerValue = 4 * 3
	perSample := 0.0
	for _, n := range nodes(outputs) {
		if n.IsArray() && !n.Op.Elementwise() && n.Op != ir.Var && n.Op != ir.Reshape {
			perSample += bytesPerValue * tensor.Volume(n.Shape)
		}
	}
	if room := slices.Min(cluster.AllGather(p.World, p.memory())) / 2; room > 0 {
		fits := max(int(float64(room)/perSample), 1) * p.World.Size()
		if parts := (r.Train.Batch + fits - 1) / fits; parts > 1 {
			r.Suggest("train.accumulate", parts)
		}
	}
	return nil
}
