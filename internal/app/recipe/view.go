package recipe

import (
	"math"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// Score measures a prediction for the viewer, and adds its losses. A sample with no truth has only its name.
func (r *Recipe) Score(t *task.Task, s, prediction data.Sample, losses task.Totals) viewer.Score {
	if losses == nil {
		return viewer.Score{Name: s.ID}
	}
	totals := evaluate.Score(t.Metrics, math.MaxInt32, s, prediction, losses)
	return viewer.NewScore(s.ID, score.Compute(t.Metrics, totals), score.Tables(t.Metrics, totals))
}

// Subject says what the viewer shows of a sample and a prediction.
func (r *Recipe) Subject(s, prediction data.Sample, placement imageio.Placement) viewer.Subject {
	v := viewer.Subject{Spacing: s.Spacing, Placement: placement}
	for _, field := range r.Kind.Schema.Inputs().Fields {
		if f, ok := s.Fields[field.Name]; ok && f.Kind == data.Image && !field.Neighbour {
			v.Layers = append(v.Layers, viewer.Layer{Role: viewer.Input, Title: field.Name, Field: f})
		}
	}
	if len(v.Layers) == 1 {
		v.Layers[0].Title = viewer.Input
	}
	if f, ok := s.Fields[r.Kind.Target]; ok && f.Kind != data.Image { // an autoencoder's truth is its input
		v.Layers = append(v.Layers, viewer.Layer{Role: viewer.Truth, Title: viewer.Truth, Field: f})
	}
	if f, ok := prediction.Fields[r.Kind.Target]; ok {
		v.Layers = append(v.Layers, viewer.Layer{Role: viewer.Prediction, Title: viewer.Prediction, Field: f})
	}
	for class, name := range r.Data.Classes {
		v.Classes = append(v.Classes, viewer.Class{Name: name, Colour: preview.ClassColour(class)})
	}
	if r.Hooks.OnViewing != nil {
		r.Hooks.OnViewing(&v, s, prediction)
	}
	return v
}
