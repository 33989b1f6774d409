package training

import (
	"context"
	"slices"
	"time"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// keepWorst predicts the best model's worst validation samples once more, for the report.
func (j *job) keepWorst(ctx context.Context) error {
	const patience, prefix = 20 * time.Second, "worst/"
	worst, err := report.FindWorst(history.Folder(j.options.Out))
	i := slices.IndexFunc(j.sets.Val, func(s dataset.Set) bool { return s.Name == worst.Set })
	if err != nil || i < 0 {
		return err
	}
	model, err := checkpoint.Read(j.recorder.folder.Path(runfolder.Model))
	if err != nil {
		return err
	}
	for name, value := range model.Tensors {
		if err := j.Set(prefix+name, value); err != nil {
			return err
		}
	}
	t, entries, began := j.run.Learner.Task, j.sets.Val[i].Entries, time.Now()
	v := evaluate.Variant{Predictor: &predict.Predictor{Engine: j.Engine, Task: t, Options: j.run.Prediction, Config: j.Config, Prefix: prefix}}
	for _, name := range worst.Names {
		at := slices.IndexFunc(entries, func(e *dataset.Entry) bool { return e.ID == name })
		if at < 0 {
			continue
		}
		s, err := j.run.Validation[i].Data.Sample(at)
		if err != nil {
			return err
		}
		prediction, losses, err := v.Predict(ctx, s, j.loop.Clock())
		if err != nil {
			return err
		}
		subject := j.Subject(s, prediction, entries[at].Placement)
		subject.Score = j.Score(t, s, prediction, losses)
		if !worst.Add(subject) || time.Since(began) > patience {
			break
		}
	}
	return worst.Save()
}
