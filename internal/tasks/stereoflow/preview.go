package stereoflow

import (
	"fmt"
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	truth, hasTruth := sample.Fields[s.target]
	predicted, hasPrediction := prediction.Fields[s.target]
	panels := []image.Image{preview.Captioned(preview.Photo(sample.Fields[s.first]), s.first)}
	guide := predicted // sets the range of colours
	if hasTruth {
		guide = truth
	}
	add := func(caption string, f data.Field) {
		var painted *image.RGBA
		low, high := preview.Range(guide)
		if s.axes == 1 {
			painted = preview.Colourmap(f, low, high)
			caption += fmt.Sprintf(", %.3g to %.3g px", low, high)
		} else {
			painted = preview.Flow(f, high)
			caption += fmt.Sprintf(", up to %.3g px", high)
		}
		panels = append(panels, preview.Captioned(preview.Panel(painted), caption))
	}
	if hasTruth {
		add("truth", preview.Dilated(truth))
	}
	if hasPrediction {
		add("prediction", predicted)
	}
	if expected, ok := s.expectedError(prediction); ok {
		panels = append(panels, preview.Captioned(preview.Panel(preview.Colourmap(expected, 0, maxScale)), "expected error, 0 to 4 px"))
	}
	return preview.Grid(2600, panels...)
}

func (s *setup) view(v *viewer.Subject, _, prediction data.Sample) {
	v.Unit = "px"
	if expected, ok := s.expectedError(prediction); ok {
		v.Layers = append(v.Layers, viewer.Layer{Role: viewer.Extra, Title: "expected error", Field: expected})
	}
}
