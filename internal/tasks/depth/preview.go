package depth

import (
	"fmt"
	"image"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
)

// drawPreview gives each depth its own range of colours, since a prediction's scale may be arbitrary.
func drawPreview(s, prediction data.Sample) image.Image {
	panels := []image.Image{preview.Captioned(preview.Photo(s.Fields[images]), "input")}
	captions := []string{"truth", "prediction"}
	for i, from := range []data.Sample{s, prediction} {
		if f, ok := from.Fields[depth]; ok {
			f = dataset.Resized(f, s.Space())
			near, far := preview.Range(f)
			caption := fmt.Sprintf("%s, %.3g to %.3g", captions[i], near, far)
			panels = append(panels, preview.Captioned(preview.Panel(preview.Colourmap(preview.Dilated(f), far, near)), caption))
		}
	}
	return preview.Grid(2600, panels...)
}

// view fits a prediction to the truth if the model cannot know the scale. The prediction is the last layer.
func (s *setup) view(v *viewer.Subject, sample, prediction data.Sample) {
	f, relative := s.finalDepth(prediction).Fields[depth], s.loss.Supervised.Name == "ssi"
	if f.Values == nil {
		f = prediction.Fields[depth]
	}
	f = dataset.Resized(f, sample.Space())
	f.Values, v.Unit = slices.Clone(f.Values), "m"
	v.Layers[len(v.Layers)-1].Field = f
	if !relative && !s.fromVideo() {
		return
	}
	v.Unit, v.Note = "", "The model's depths have no unit."
	if sample.Fields[depth].Values == nil {
		return
	}
	truths, predictions, _ := s.eval.valid(sample.Fields[depth], f)
	if truths == nil {
		return
	}
	ratio := median(truths) / median(predictions)
	fit := func(z float64) float64 { return ratio * z }
	v.Unit, v.Note = "m", "The prediction is scaled to the truth's median."
	if relative {
		v.Unit = ""
		fit, v.Note = alignment(truths, predictions, s.loss.Supervised.Inverse), "The prediction's scale and shift are fitted to the truth."
	}
	for i, z := range f.Values {
		f.Values[i] = float32(fit(float64(z)))
	}
}
