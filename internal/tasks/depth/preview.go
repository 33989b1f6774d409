package depth

import (
	"fmt"
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/picture"
)

// preview gives each depth its own range of colours, since a prediction's scale may be arbitrary.
func preview(s, prediction data.Sample) image.Image {
	panels := []image.Image{picture.Captioned(picture.Photo(s.Fields[images]), "input")}
	captions := []string{"truth", "prediction"}
	for i, from := range []data.Sample{s, prediction} {
		if f, ok := from.Fields[depth]; ok {
			f = dataset.Resized(f, s.Space())
			near, far := picture.Range(f)
			caption := fmt.Sprintf("%s, %.3g to %.3g", captions[i], near, far)
			panels = append(panels, picture.Captioned(picture.Panel(picture.Heat(picture.Thickened(f), far, near)), caption))
		}
	}
	return picture.Grid(2600, panels...)
}
