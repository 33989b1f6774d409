package segment

import (
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	const truth, predicted = "truth", "prediction"
	shown, guide := preview.Only(sample, images), sample.Fields[images]
	if f, ok := prediction.Fields[labels]; ok {
		shown.Fields[predicted], guide = f, f
	}
	if f, ok := sample.Fields[labels]; ok {
		shown.Fields[truth], guide = f, f
	}
	var groups []image.Image
	var drawn []data.Field
	for _, plane := range preview.Planes(shown, guide) {
		photo := preview.Photo(plane.Fields[images])
		panels := []image.Image{preview.Captioned(plane.Lettered(photo), plane.Caption("input"))}
		for _, name := range []string{truth, predicted} {
			if f, ok := plane.Fields[name]; ok {
				panels = append(panels, preview.Captioned(plane.Lettered(preview.Overlay(photo, f)), name))
				drawn = append(drawn, f)
			}
		}
		groups = append(groups, preview.Row(panels...))
	}
	return preview.WithLegend(preview.Grid(2000, groups...), preview.ClassKeys(s.Data.Classes, drawn...))
}

func view(v *viewer.Subject, _, prediction data.Sample) {
	if f, ok := prediction.Fields[entropy]; ok {
		v.Layers = append(v.Layers, viewer.Layer{Role: viewer.Extra, Title: entropy, Field: f})
	}
}
