// Package inference loads trained models, and predicts and evaluates with them.
package inference

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// Options describe what to do with a trained model.
type Options struct {
	Model     string // it may be several with commas between, or the folder of a cross-validation
	Inputs    []string
	Overrides []string
	Out       string
	Messages  io.Writer
	// Predictions is a folder of another tool's results, to evaluate.
	Predictions string
	// Tune has an evaluation choose settings anew, in place of those that a cross-validation has.
	Tune bool
}

// Predict writes a prediction for each input. A bad file is reported and the others are still done.
// Ranks share the inputs out, and what an interrupted run has finished is skipped.
func Predict(ctx context.Context, o Options) (err error) {
	out := console.New(o.Messages)
	for _, input := range o.Inputs {
		if path, _ := recipe.SplitSpec(input); runfolder.IsRun(path) || runfolder.HoldsFolds(path) {
			return fault.Input("%s is a run, not an input: the model comes first, and several have commas between, as in %s,%[1]s",
				input, o.Model)
		}
	}
	ensemble, err := recipe.ReadEnsemble(o.Model)
	if err != nil {
		return err
	}
	models, p, err := loadMembers(ctx, ensemble, o.Overrides, out.Logf)
	if err != nil {
		return err
	}
	defer func() { err = p.Exit(err) }()
	m := models[0]
	out = quiet(p.World, out)
	b := &batch{
		Model: m, world: p.World, console: out, finder: m.finder(m.Kind.Schema.Inputs()), out: o.Out, progress: &progress{o.Out, fingerprint(models)},
		skippable: func(err error) bool { return errors.Is(err, fault.ErrInput) || errors.Is(err, predict.ErrNotFinite) },
	}
	b.do = func(e *dataset.Entry, results tasks.Results, _ *outcome) error {
		return predictCase(ctx, models, e, results, o.Out, b.finder.Schema)
	}
	entries, err := listInputs(b.finder, o, m.Data.Root, out.Logf)
	if err := agree(p.World, entries, err); err != nil {
		return err
	}
	if p.World.IsRankZero() {
		err = claimDestinations(m.Recipe, entries, o.Out)
		if err == nil {
			err = cmp.Or(b.progress.begin(), recordSource(o, models, false))
		}
	}
	if err := p.World.SyncError(err); err != nil {
		return err
	}
	if err := b.run(entries); err != nil {
		return cluster.OnAllRanks(err)
	}
	read.Report(b.finder.Listing, entries)
	if total := b.results.Total(); total != "" {
		out.Logf("%s", total)
	}
	if b.done > 0 {
		out.Logf("wrote the predictions for %d of %d samples to %s", b.done, b.done+len(b.finder.Problems), o.Out)
	}
	return p.World.SyncError(reportFailures(b.finder, b.done, out.Logf))
}

// agree is collective. It takes the error of listing, and refuses ranks that have found different samples.
func agree(w cluster.World, entries []*dataset.Entry, err error) error {
	if err := w.SyncError(err); err != nil {
		return err
	}
	hash := sha256.New()
	for _, e := range entries {
		fmt.Fprintf(hash, "%q", e.ID)
	}
	if all := cluster.AllGather(w, string(hash.Sum(nil))); len(slices.Compact(all)) > 1 {
		return cluster.OnAllRanks(fault.Input("the ranks find different samples: put the inputs where every machine sees the same files"))
	}
	return nil
}

// reportFailures ends a batch in which bad files did not stop the others.
func reportFailures(f *find.Finder, done int, logf func(string, ...any)) error {
	for _, note := range f.Notes {
		logf("warning: %s", note)
	}
	if len(f.Problems) == 0 || len(f.Problems) == 1 && done == 0 {
		return f.Problems.Err()
	}
	for _, problem := range f.Problems {
		logf("%v", problem)
	}
	return fault.Input("problems with the data: %d; samples done: %d", len(f.Problems), done)
}

func predictCase(ctx context.Context, models []*Model, e *dataset.Entry, results tasks.Results, out string, s dataset.Schema) error {
	m := models[0]
	if handled, err := results.Intercept(m.Predictor, e); handled || err != nil {
		return err
	}
	job, c, err := newJob(models, s, e)
	defer finishCases(job)
	if err != nil {
		return err
	}
	prediction, err := results.Run(ctx, c, job)
	if err != nil || prediction.Fields == nil {
		return err
	}
	return m.write(results, out, c, prediction)
}

// finishCases closes a job's readings, and gives their notes to their entry.
func finishCases(job predict.Job) {
	for _, member := range job.Members {
		c := member.Source.(*read.Case)
		c.Entry.Notes.Add(*c.Notes...)
		c.Close()
	}
}

// newJob has each model read the entry in its own way. It also gives the first one's reading.
func newJob(models []*Model, schema dataset.Schema, e *dataset.Entry) (job predict.Job, first *read.Case, err error) {
	job = predict.Job{Flip: models[0].Predict.Flip, MCSamples: models[0].Predict.Samples}
	for _, m := range models {
		c := first
		if c == nil || !reflect.DeepEqual(m.Data, models[0].Data) { // folds read alike
			c, err = read.Open(schema, e, &m.Data)
			if err != nil {
				return job, nil, err
			}
		}
		job.Members = append(job.Members, predict.Member{Predictor: m.Predictor, Source: c})
		first = cmp.Or(first, c)
	}
	return job, first, nil
}

func (m *Model) write(results tasks.Results, out string, c *read.Case, prediction data.Sample) error {
	if !m.Predict.Previews || m.Task.Preview == nil {
		return results.Write(c, prediction)
	}
	s := m.Kind.ForPreview(c.Thumbnail(), c.Origin.Array.Placement())
	picture := m.Task.Preview(s, data.Resize(prediction, s.Space()))
	var encoded bytes.Buffer
	var beside errgroup.Group // compressing it takes as long as the results do
	beside.Go(func() error { return imageio.EncodePNG(&encoded, picture) })
	if err := cmp.Or(results.Write(c, prediction), beside.Wait()); err != nil {
		return err
	}
	return atomicfile.Publish(filepath.Join(out, runfolder.Previews, c.ID+".png"), atomicfile.Text(encoded.String()))
}

// listInputs takes files, folders of images, and data in any layout.
func listInputs(f *find.Finder, o Options, root string, logf func(string, ...any)) (entries []*dataset.Entry, err error) {
	var loose []string
	for _, input := range o.Inputs {
		switch parts, err := f.Parts(find.SourceAt(input, root)); {
		case err == nil:
			logf("predicting %s", parts.ForEvaluation().Name)
			entries = append(entries, parts.ForEvaluation().List()...)
		case find.IsManifest(input) || len(o.Inputs) == 1 && errors.Is(err, fs.ErrNotExist):
			return nil, err
		default:
			loose = append(loose, input)
		}
	}
	// Earlier results in a folder below the inputs are not inputs.
	entries = append(entries, f.Complete(f.FromPaths(loose, o.Out), nil)...)
	entries, clashes := f.SortDistinct(entries)
	return entries, cmp.Or(clashes.Err(), f.DuplicateName)
}
