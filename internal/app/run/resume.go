package run

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/optim"
)

// past is what a run folder holds of earlier work. For a fresh run it is empty.
type past struct {
	snapshot *train.Snapshot
	record   record
	recipe   *recipe
	changes  []change
}

type change struct{ key, from, to string }

func (c change) String() string {
	return fmt.Sprintf("%s from %s to %s", c.key, cmp.Or(c.from, "nothing"), cmp.Or(c.to, "nothing"))
}

// verdict tells what comes of a change. A run that has ended keeps its config, but can still be sent to a tracker.
func (c change) verdict(ended bool) string {
	switch {
	case !ended:
		return "changed " + c.String()
	case config.Within(c.key, "log.mlflow"):
		return "changed " + c.String() + ", for this command only"
	}
	return "too late to change " + c.String()
}

// open locks the folder, and returns its newest checkpoint or nil.
func (k *keeper) open(t Training) (file *checkpoint.File, err error) {
	k.folder, err = runfolder.Open(t.Out, cmp.Or[atomicfile.FS](t.FS, atomicfile.OS{}))
	if err != nil {
		return nil, err
	}
	k.files = append(k.files, k.folder)
	file, err = k.folder.Newest(k.Logf)
	if err == nil && file == nil && k.folder.LacksCheckpoints() {
		err = fault.Input("%s has a model but no checkpoints, so its run cannot go on: "+
			"choose another --out (train.fine_tune=%[1]s starts from its weights)", t.Out)
	}
	return file, err
}

// readPast takes a run's newest checkpoint, or nil. It also checks that r can continue the run.
func readPast(file *checkpoint.File, dir string, r *recipe) (_ *past, err error) {
	p, path := &past{}, "the newest checkpoint in "+dir
	if file == nil {
		return p, nil
	}
	if err := json.Unmarshal([]byte(file.State), &p.record); err != nil {
		return nil, fault.Input("%s has no state (%w): move it out of the run folder", path, err)
	}
	p.snapshot = &train.Snapshot{State: p.record.Loop, Tensors: file.Tensors}
	p.recipe, err = newRecipe(config.Parse(path, file.Config))
	if err != nil {
		return nil, err
	}
	if r.Task == p.recipe.Task && r.Model.Name() == p.recipe.Model.Name() {
		if err := r.Inherit(p.recipe.Config, p.record.Planned); err != nil {
			return nil, err
		}
	}
	r.Settled = true
	p.changes = compare(p.recipe.Settings(), r.Settings())
	var refused []string
	for _, c := range p.changes {
		if p.corruptedBy(c.key, r) {
			refused = append(refused, c.String())
		}
	}
	if len(refused) > 0 {
		return nil, fault.Input("the run in %s cannot continue with a change of %s: "+
			"undo that, or choose another --out (train.fine_tune=%[1]s starts from its weights)",
			dir, strings.Join(refused, ", "))
	}
	return p, nil
}

func compare(old, current []config.Setting) (changes []change) {
	before := map[string]string{}
	for _, s := range old {
		before[s.Key] = s.Value
	}
	for _, s := range current {
		if before[s.Key] != s.Value {
			changes = append(changes, change{s.Key, before[s.Key], s.Value})
		}
		delete(before, s.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		changes = append(changes, change{key: key, from: before[key]})
	}
	return changes
}

// corruptedBy reports whether changing a key would give the saved state another
// meaning, or would silently do nothing.
func (p *past) corruptedBy(key string, r *recipe) bool {
	switch key {
	case "task", "seed", "data.channels", "data.normalize", "data.remap", "data.ignore", "optim.name",
		"data.unlisted", "data.palette", "data.dims", "data.views", "data.window", "data.spacing", "data.folds", "data.fold",
		"data.modalities", "data.group", "data.tissues":
		return true
	case "train.fine_tune": // its model may have moved, or be gone
		return p.recipe.Train.FineTune == ""
	case "model.pretrained":
		return p.recipe.Model.Pretrained == ""
	case "data.class_table":
		return p.recipe.Data.ClassTable == ""
	case "data.classes": // renaming is harmless, and moving a name is not
		before := p.recipe.Data.Classes
		return len(r.Data.Classes) != len(before) || slices.ContainsFunc(before, func(name string) bool {
			now := slices.Index(r.Data.Classes, name)
			return now >= 0 && now != slices.Index(before, name)
		})
	case "data.val_fraction": // samples would cross between training and validation
		return p.record.HeldOut != nil || len(p.record.Digests) == 1
	case "optim.groups":
		return !slices.EqualFunc(p.recipe.Optim.Resolved(), r.Optim.Resolved(), func(a, b config.Group) bool {
			return *a.Name == *b.Name && slices.Equal(a.Params, b.Params)
		})
	}
	return strings.HasPrefix(key, "model.")
}

// explain says where the run resumes, and what is different.
func (p *past) explain(r *recipe, loop train.Loop, sets *dataset.Sets, folder *runfolder.Folder, say func(string, ...any)) {
	if p.snapshot == nil {
		return
	}
	now := loop.Clock()
	if !loop.Ended() {
		say("resuming from step %d", now.Step)
	}
	for _, c := range p.changes {
		say("%s", c.verdict(loop.Ended()))
	}
	if !loop.Ended() && (now.Length != p.record.Loop.Length || now.MaxTime != p.recipe.Train.MaxTime.Amount) {
		say("%s", p.scheduleChange(r, now))
	}
	if !maps.Equal(p.record.Digests, digests(sets)) {
		changes := changedSamples(folder.Path(runfolder.Data), sets)
		say("%s", strings.Join(append([]string{"warning: the data has changed since the checkpoint"}, changes...), "; "))
	}
}

func (p *past) scheduleChange(r *recipe, now config.Clock) string {
	then := now
	then.Length, then.MaxTime = p.record.Loop.Length, p.recipe.Train.MaxTime.Amount
	var plateau optim.Plateau
	progress := p.record.Loop.Optim
	if n := len(progress.Plateaus); n > 0 {
		plateau = progress.Plateaus[n-1]
	}
	before := optim.LearningRate(p.recipe.Optim.Optimiser, then, progress.Applied, plateau)
	after := optim.LearningRate(r.Optim.Optimiser, now, progress.Applied, plateau)
	if before == after {
		return fmt.Sprintf("the %s schedule goes on from the same learning rate, %.3g", *r.Optim.Schedule.Name, after)
	}
	return fmt.Sprintf("the %s schedule is laid over the new length, so the learning rate moves from %.3g to %.3g",
		*r.Optim.Schedule.Name, before, after)
}
