package segment

import (
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/dataset/slicing"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	const truth, predicted = "truth", "prediction"
	shown := data.Sample{Spacing: sample.Spacing, Fields: map[string]data.Field{images: sample.Fields[images]}}
	guide := dataset.Filled(data.Labels, sample.Space(), 0)
	if f, ok := prediction.Fields[labels]; ok {
		shown.Fields[predicted], guide = f, f
	}
	if f, ok := sample.Fields[labels]; ok {
		shown.Fields[truth], guide = f, f
	}
	var groups []image.Image
	var drawn []data.Field
	for axis, plane := range preview.OrthogonalSlices(shown, preview.MostLabelledSlices(guide)) {
		photo, caption := preview.Photo(plane.Fields[images]), "input"
		if space := sample.Space(); len(space) == 3 && space[0] > 3 && sample.Spacing != nil {
			caption += ", " + slicing.Names()[axis]
		}
		panels := []image.Image{preview.Captioned(photo, caption)}
		for _, name := range []string{truth, predicted} {
			if f, ok := plane.Fields[name]; ok {
				panels = append(panels, preview.Captioned(preview.Overlay(photo, f), name))
				drawn = append(drawn, f)
			}
		}
		groups = append(groups, preview.Row(panels...))
	}
	return preview.WithLegend(preview.Grid(2000, groups...), s.Data.Classes, preview.ClassColour, drawn...)
}
