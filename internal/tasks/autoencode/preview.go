package autoencode

import (
	"fmt"
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	panels := []image.Image{preview.Captioned(preview.Unstretched(sample.Fields[images]), "input")}
	caption := "reconstruction"
	if s.model.Hypotheses > 0 {
		caption = fmt.Sprintf("best of %d hypotheses", s.model.Hypotheses)
	}
	if f, ok := prediction.Fields[images]; ok {
		panels = append(panels, preview.Captioned(preview.Unstretched(f), caption))
	}
	if f, ok := prediction.Fields[single]; ok {
		panels = append(panels, preview.Captioned(preview.Unstretched(f), "a random hypothesis"))
	}
	return preview.Grid(2400, panels...)
}
