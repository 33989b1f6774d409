package match

import (
	"fmt"
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/picture"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	truth, hasTruth := sample.Fields[s.target]
	predicted, hasPrediction := prediction.Fields[s.target]
	panels := []image.Image{picture.Captioned(picture.Photo(sample.Fields[s.first]), s.first)}
	guide := predicted // sets the range of colours
	if hasTruth {
		guide = truth
	}
	add := func(caption string, f data.Field) {
		var painted *image.RGBA
		low, high := picture.Range(guide)
		if s.axes == 1 {
			painted = picture.Heat(f, low, high)
			caption += fmt.Sprintf(", %.3g to %.3g px", low, high)
		} else {
			painted = picture.Flow(f, high)
			caption += fmt.Sprintf(", up to %.3g px", high)
		}
		panels = append(panels, picture.Captioned(picture.Panel(painted), caption))
	}
	if hasTruth {
		add("truth", picture.Thickened(truth))
	}
	if hasPrediction {
		add("prediction", predicted)
	}
	if expected, ok := s.uncertainty(prediction); ok {
		panels = append(panels, picture.Captioned(picture.Panel(picture.Heat(expected, 0, mostScale)), "expected error, 0 to 4 px"))
	}
	return picture.Grid(2600, panels...)
}
