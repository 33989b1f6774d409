package run

import (
	"context"
	"errors"
	"image"
	"math"
	"path/filepath"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/evaluate"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/score"
	"github.com/stipple-ml/stipple/internal/sink"
	"github.com/stipple-ml/stipple/task"
)

// An Evaluation is what stipple eval prints.
type Evaluation struct {
	Samples  int            `json:"samples"`
	Metrics  task.Figures   `json:"metrics"`
	Protocol map[string]any `json:"protocol"`
}

// Evaluate scores a model on its one input, a data folder. With Out, it also writes
// the predictions, the figures of each sample and the tables.
func Evaluate(ctx context.Context, u Usage) (_ *Evaluation, err error) {
	out := console.New(u.Messages)
	m, err := loadModel(u.Model, u.Overrides, out.Say)
	if err != nil {
		return nil, err
	}
	defer m.Engine.Close()
	entries, err := m.listLabelled(ctx, u, out.Say)
	if err != nil {
		return nil, err
	}
	var table *sink.Samples
	if u.Out != "" {
		if err := m.checkDestinations(entries, u.Out); err != nil {
			return nil, err
		}
		if table, err = sink.CreateSamples(filepath.Join(u.Out, "samples.csv")); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, table.Close()) }()
	}

	defer out.Finish()
	variants := []evaluate.Variant{{Predictor: m.Predictor, Flip: m.Predict.Flip}}
	set := dataset.NewReader(&m.Data, m.kind.Fields, 0).Dataset(entries)
	totals, err := evaluate.Job{
		Variants: variants, Set: set, Now: config.Clock{Step: math.MaxInt32},
		Inspect: func(index int, s data.Sample, predictions []data.Sample) (_ *image.RGBA, err error) {
			if out.Count(index+1, len(entries)); u.Out != "" {
				err = m.write(u.Out, s, predictions[0])
			}
			return nil, err
		},
		Collect: func(row evaluate.Row) error {
			if u.Out == "" {
				return nil
			}
			return table.Write(row.ID, row.Totals.Figures(variants))
		},
	}.Run(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range score.Tables(m.Task.Metrics, totals[0]) {
		if u.Out != "" {
			err = errors.Join(err, sink.WriteTable(filepath.Join(u.Out, t.Name+".csv"), t))
		}
	}
	protocol := m.kind.Protocol(m.Config)
	protocol["task"], protocol["flip"], protocol["tile"], protocol["overlap"] = m.kind.Name, m.Predict.Flip, m.Predict.Tile, m.Predict.Overlap
	return &Evaluation{len(entries), score.Defined(totals.Figures(variants)), protocol}, err
}

func (m *model) listLabelled(ctx context.Context, u Usage, say func(string, ...any)) ([]*dataset.Entry, error) {
	entries, dir, err := dataset.ForEvaluation(u.Inputs[0], m.kind.Fields)
	if err != nil {
		return nil, err
	}
	if err := dataset.Survey(ctx, cluster.World{}, entries, m.kind.Fields); err != nil {
		return nil, err
	}
	if err := dataset.Check(&m.Data, entries); err != nil {
		return nil, err
	}
	say("evaluating the %d samples in %s", len(entries), dir)
	path, _ := splitSpec(u.Model)
	for _, run := range []string{path, filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
		if seen := trainedOn(filepath.Join(run, runfolder.Data), entries); seen > 0 {
			say("warning: the run was trained on %d of them", seen)
			break
		}
	}
	return entries, nil
}
