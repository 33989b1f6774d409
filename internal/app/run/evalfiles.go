package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/task"
)

// predictedPrefix starts the name of a field that is read from the predictions.
const predictedPrefix = "predicted "

// scoreFiles evaluates predictions that are on disk. A model, if one is named, only says how to read the truth.
func scoreFiles(ctx context.Context, u Usage, out *console.Console) (*Evaluation, error) {
	r, err := scoringRecipe(u, out.Logf)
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
	entries = f.Usable(entries)
	if entries != nil && u.Model == "" {
		f.Infer(r.Config, nil, entries)
	}
	f.DetectIndices(entries, &r.Data)
	t, err := r.task()
	entries = f.Fitting(entries, &r.Data)
	if entries == nil || err != nil {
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
	card.recordScale(entries)
	r.noteInheritedScale(u, f, entries)
	for i := 0; i < len(entries) && err == nil; i++ {
		out.ShowCount(i, len(entries))
		var c *dataset.Case
		c, err = f.Open(entries[i], &r.Data)
		if err == nil {
			s, prediction := separate(c.Sample())
			err = cmp.Or(card.add(s, prediction, task.Totals{}), context.Cause(ctx))
		}
	}
	out.Finish()
	return card.conclude(err, f, out.Logf)
}

// separate takes the predicted fields out of a sample, and gives them the names of their truths.
func separate(s data.Sample) (truth, prediction data.Sample) {
	prediction.Fields = map[string]data.Field{}
	for name, f := range s.Fields {
		if plain, ok := strings.CutPrefix(name, predictedPrefix); ok {
			prediction.Fields[plain] = f
			delete(s.Fields, name)
		}
	}
	return s, prediction
}

// predictionOf is the counterpart of one of some fields.
func predictionOf(name string, fields []dataset.Field) dataset.Field {
	field := fields[slices.IndexFunc(fields, func(field dataset.Field) bool { return field.Name == name })]
	field.Name = predictedPrefix + name
	field.Aliases = nil
	field.Predicted = true
	field.Optional = false
	return field
}

// pairPredictions lists the truth, and adds the predicted fields to it. Inputs name the samples if they are there, but are not read.
func (r *recipe) pairPredictions(u Usage) (f *dataset.Finder, entries []*dataset.Entry, err error) {
	f = &dataset.Finder{Schema: r.kind.Schema}
	targets := slices.DeleteFunc(slices.Clone(f.Fields), func(field dataset.Field) bool {
		return field.Input && field.Name != r.kind.Target
	})
	source := dataset.At(u.Inputs[0], r.Data.Root)
	if !f.Fits(source) {
		f.Schema = dataset.Schema{Fields: targets, Bare: true}
	}
	parts, err := f.Parts(source)
	if err != nil {
		return nil, nil, err
	}
	entries = parts.ForEvaluation().List()
	fields := []dataset.Field{predictionOf(r.kind.Target, targets)}
	before := len(f.Problems)
	paired := f.Attach(slices.Clone(entries), fields[0], u.Predictions, tasks.Subfolders...)
	if fields[0].Input && len(paired) == 0 { // two sets of images, to compare as wholes
		others := &dataset.Finder{Schema: dataset.Schema{Fields: fields, Finish: f.Finish}}
		loose := others.Loose([]string{u.Predictions}, filepath.Join(u.Predictions, runfolder.Previews))
		paired = slices.Concat(entries, others.Finished(loose, nil))
		f.Problems = append(f.Problems[:before], others.Problems...)
		f.Notes = []string{"no names are alike in the two folders, so they are compared only as sets"}
	}
	for _, name := range r.kind.Extras {
		switch folder := dataset.Subfolder(u.Predictions, name); {
		case !dataset.AnyHas(paired, name):
		case folder == "":
			f.Note("%s has no folder %s, so those are not scored", u.Predictions, name)
		default:
			fields = append(fields, predictionOf(name, targets))
			paired = f.Attach(paired, fields[len(fields)-1], folder)
		}
	}
	f.Fields = slices.Concat(targets, fields)
	f.Slides = false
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
