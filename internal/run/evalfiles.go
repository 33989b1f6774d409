package run

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/task"
)

// scoreFiles evaluates predictions that are on disk. A model, if one is named, only says how to read the labels.
func scoreFiles(ctx context.Context, u Usage, out *console.Console) (*Evaluation, error) {
	r, err := scoringRecipe(u, out.Say)
	if err != nil {
		return nil, err
	}
	// The inputs name the samples if they are there, but are not read.
	f := &dataset.Finder{Schema: r.kind.Schema}
	targets := dataset.Schema{Fields: slices.DeleteFunc(slices.Clone(f.Fields), func(field dataset.Field) bool { return field.Input })}
	source := dataSource(u.Inputs[0], r.Data.Root)
	if !f.Fits(source) {
		f.Schema = targets
	}
	var entries []*dataset.Entry
	if parts, err := f.Parts(source); err == nil {
		entries = parts.ForEvaluation().List()
	} else if _, absent := os.Stat(u.Inputs[0]); absent != nil || dataset.IsManifest(u.Inputs[0]) {
		return nil, err
	} else {
		entries = f.Loose(u.Inputs, "")
	}
	predicted := targets.Fields[slices.IndexFunc(targets.Fields, func(field dataset.Field) bool { return field.Name == r.kind.Target })]
	predicted.Name, predicted.Aliases, predicted.Predicted = "predictions", nil, true
	entries = f.Attach(entries, predicted, u.Predictions, tasks.Subfolders...)
	f.Schema.Fields = append(targets.Fields, predicted)
	if err := f.Survey(ctx, cluster.World{}, entries, &r.Data); err != nil {
		return nil, err
	}
	if entries = f.Usable(entries); entries != nil && u.Model == "" {
		f.Infer(r.Config, nil, entries)
	}
	t, err := r.task()
	if entries = f.Fitting(entries, &r.Data); entries == nil || err != nil {
		return nil, cmp.Or(f.Problems.Err(), err)
	}
	card, err := r.newScorecard(t, nil, u.Out)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		out.Count(i, len(entries))
		var c *dataset.Case
		if c, err = f.Open(entries[i], &r.Data); err == nil {
			s := c.Sample()
			prediction := data.Sample{Fields: map[string]data.Field{r.kind.Target: s.Fields[predicted.Name]}}
			err = cmp.Or(card.add(s, prediction, task.Totals{}), context.Cause(ctx))
		}
	}
	out.Finish()
	return card.conclude(err, f, out.Say)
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
