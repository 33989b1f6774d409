package depth

import (
	"fmt"
	"image"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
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
