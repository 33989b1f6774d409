package nuclei

import (
	"fmt"
	"image"
	"image/color"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/picture"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	photo := picture.Photo(sample.Fields[images])
	panels := []image.Image{picture.Captioned(photo, "input")}
	captions := []string{"truth", "prediction"}
	var drawn data.Field
	for i, from := range []data.Sample{sample, prediction} {
		if _, ok := from.Fields[ids]; !ok {
			continue
		}
		m, kinds := instanceMap(from), map[int]int{}
		for _, cell := range m.Cells() {
			kinds[cell.ID] = cell.Type
			drawn.Values = append(drawn.Values, float32(cell.Type))
		}
		outlined := picture.Outlines(photo, m.IDs, m.Width, func(id int) color.RGBA {
			if m.Types == nil {
				return picture.ClassColour(id)
			}
			return picture.NucleusColour(kinds[id])
		})
		panels = append(panels, picture.Captioned(outlined, fmt.Sprintf("%s, %d cells", captions[i], len(kinds))))
	}
	return picture.WithLegend(picture.Grid(2400, panels...), s.Data.Classes, picture.NucleusColour, drawn)
}
