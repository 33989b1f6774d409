package segment

import (
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/picture"
)

func preview(s, prediction data.Sample) image.Image {
	const truth, predicted = "truth", "prediction"
	shown := data.Sample{Spacing: s.Spacing, Fields: map[string]data.Field{images: s.Fields[images]}}
	guide := dataset.Filled(data.Labels, s.Space(), 0)
	if f, ok := prediction.Fields[labels]; ok {
		shown.Fields[predicted], guide = f, f
	}
	if f, ok := s.Fields[labels]; ok {
		shown.Fields[truth], guide = f, f
	}
	var groups []image.Image
	for _, plane := range picture.Planes(shown, picture.Busiest(guide)) {
		photo := picture.Photo(plane.Fields[images])
		panels := []image.Image{picture.Captioned(photo, "input")}
		for _, name := range []string{truth, predicted} {
			if f, ok := plane.Fields[name]; ok {
				panels = append(panels, picture.Captioned(picture.Overlay(photo, f), name))
			}
		}
		groups = append(groups, picture.Row(panels...))
	}
	return picture.Grid(2000, groups...)
}
