package nuclei

import (
	"fmt"
	"image"
	"image/color"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
)

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	photo := preview.Photo(sample.Fields[images])
	panels := []image.Image{preview.Captioned(photo, "input")}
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
		outlined := preview.Outlines(photo, m.IDs, m.Width, func(id int) color.RGBA {
			if m.Types == nil {
				return preview.ClassColour(id)
			}
			return preview.NucleusColour(kinds[id])
		})
		panels = append(panels, preview.Captioned(outlined, fmt.Sprintf("%s, %d cells", captions[i], len(kinds))))
	}
	return preview.WithLegend(preview.Grid(2400, panels...), s.Data.Classes, preview.NucleusColour, drawn)
}
