package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/task"
)

const predictionsField = "predictions"

// scoreFiles evaluates predictions that are on disk. A model, if one is named, only says how to read the truth.
func scoreFiles(ctx context.Context, u Usage, out *console.Console) (*Evaluation, error) {
	r, err := scoringRecipe(u, out.Say)
	if err != nil {
		return nil, err
	}
	f, entries, err := r.pairPredictions(u)
	if err != nil {
		return nil, err
	}
	if err := f.Survey(ctx, cluster.World{}, entries, &r.Data); err != nil {
		return nil, err
	}
	if entries = f.Usable(entries); entries != nil && u.Model == "" {
		f.Infer(r.Config, nil, entries)
	}
	f.DetectIndices(entries, &r.Data)
	t, err := r.task()
	if entries = f.Fitting(entries, &r.Data); entries == nil || err != nil {
		return nil, cmp.Or(f.Problems.Err(), err)
	}
	p, err := openAlone(r.Config)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if err := r.openMetrics(ctx, p.World, p.Engine, out); err != nil {
		return nil, err
	}
	card, err := r.newScorecard(t, nil, u.Out)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		out.Count(i, len(entries))
		var c *dataset.Case
		if c, err = f.Open(entries[i], &r.Data); err == nil {
			s, prediction := c.Sample(), data.Sample{Fields: map[string]data.Field{}}
			if predicted, ok := s.Fields[predictionsField]; ok {
				prediction.Fields[r.kind.Target] = predicted
			}
			err = cmp.Or(card.add(s, prediction, task.Totals{}), context.Cause(ctx))
		}
	}
	out.Finish()
	return card.conclude(err, f, out.Say)
}

// pairPredictions lists the truth, and adds a field to it. Inputs name the samples if they are there, but are not read.
func (r *recipe) pairPredictions(u Usage) (f *dataset.Finder, entries []*dataset.Entry, err error) {
	f = &dataset.Finder{Schema: r.kind.Schema}
	targets := slices.DeleteFunc(slices.Clone(f.Fields), func(field dataset.Field) bool { return field.Input && field.Name != r.kind.Target })
	source := dataset.At(u.Inputs[0], r.Data.Root)
	if !f.Fits(source) {
		f.Schema = dataset.Schema{Fields: targets, Bare: true}
	}
	parts, err := f.Parts(source)
	if err != nil {
		return nil, nil, err
	}
	entries = parts.ForEvaluation().List()
	predicted := targets[slices.IndexFunc(targets, func(field dataset.Field) bool { return field.Name == r.kind.Target })]
	predicted.Name, predicted.Aliases, predicted.Predicted, predicted.Optional = predictionsField, nil, true, false
	before := len(f.Problems)
	paired := f.Attach(slices.Clone(entries), predicted, u.Predictions, tasks.Subfolders...)
	if predicted.Input && len(paired) == 0 { // two sets of images, to compare as wholes
		others := &dataset.Finder{Schema: dataset.Schema{Fields: []dataset.Field{predicted}, Finish: f.Finish}}
		paired = slices.Concat(entries, others.Finished(others.Loose([]string{u.Predictions}, filepath.Join(u.Predictions, runfolder.Previews)), nil))
		f.Problems, f.Notes = append(f.Problems[:before], others.Problems...), []string{"no names are alike in the two folders, so they are compared only as sets"}
	}
	f.Fields, f.Slides = slices.Concat(targets, []dataset.Field{predicted}), false
	return f, paired, nil
}

func scoringRecipe(u Usage, say func(string, ...any)) (*recipe, error) {
	if u.Model != "" {
		r, _, err := readModel(u.Model, u.Overrides, say)
		return r, err
	}
	if info, err := os.Stat(u.Inputs[0]); err == nil && !info.IsDir() && !dataset.IsManifest(u.Inputs[0]) {
		return nil, fault.Input("%s is a file: data must be a folder or a CSV manifest", u.Inputs[0])
	}
	return newRecipe(loadSource(u.Inputs[0], u.Overrides))
}
