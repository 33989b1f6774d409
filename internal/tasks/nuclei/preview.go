package nuclei

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/annotation"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// The longer side of a panel, in pixels.
const (
	smallestAlone, largestAlone       = 512, 2048
	smallestCompared, largestCompared = 192, 1024 // beside the truth
	largestRepeated                   = 768       // a larger panel leaves no room for the plain input
)

// A tally is the cells of the truth or of a prediction.
type tally struct {
	name   string
	kinds  map[int]int // by id
	counts []int       // by type
}

func (s *setup) preview(sample, prediction data.Sample) image.Image {
	classes := s.cellClasses()
	shown, guide := preview.Only(sample, images), sample.Fields[images]
	var tallies []tally
	for i, from := range []data.Sample{sample, prediction} {
		f, ok := from.Fields[ids]
		if !ok {
			continue
		}
		t := tally{[]string{"truth", "prediction"}[i], map[int]int{}, make([]int, len(classes))}
		for _, cell := range instanceMap(from).Cells() {
			t.kinds[cell.ID] = min(cell.Type, len(classes)-1)
			t.counts[t.kinds[cell.ID]]++
		}
		shown.Fields[t.name], guide, tallies = f, f, append(tallies, t)
	}
	smallest, largest := smallestAlone, largestAlone
	if _, has := sample.Fields[ids]; has {
		smallest, largest = smallestCompared, largestCompared
	}
	var groups []image.Image
	for _, plane := range preview.Planes(shown, guide) {
		photo := plane.Lettered(preview.PhotoWithin(plane.Fields[images], smallest, largest))
		var panels []image.Image
		if size := photo.Rect.Size(); max(size.X, size.Y) <= largestRepeated || plane.Name != "" || tallies == nil {
			panels = append(panels, preview.Captioned(photo, plane.Caption("input")))
		}
		for _, t := range tallies {
			f := plane.Fields[t.name]
			drawn := outlined(photo, toInts(f), f.Shape[1], func(id int) color.RGBA { return preview.OutlineColour(t.kinds[id]) })
			panels = append(panels, preview.Captioned(drawn, t.name+", "+tasks.Counted(len(t.kinds), "cell")))
		}
		groups = append(groups, preview.Row(panels...))
	}
	return preview.WithLegend(preview.Grid(2400, groups...), legend(classes, tallies...))
}

// outlined draws thicker lines round cells that are large in the photo.
func outlined(photo *image.RGBA, ids []int32, width int, colour func(id int) color.RGBA) *image.RGBA {
	const diameterPerPixel = 10 // of thickness
	pixels, runs := 0, 0
	for i, id := range ids {
		if id > 0 {
			pixels++
			if i == 0 || ids[i-1] != id {
				runs++
			}
		}
	}
	diameter := 4 / math.Pi * float64(pixels) / float64(max(runs, 1)) * float64(photo.Rect.Dx()) / float64(width) // from a disc's mean chord
	thickest := max(1+max(photo.Rect.Dx(), photo.Rect.Dy())/largestRepeated, 2)
	return preview.Outlines(photo, ids, width, min(max(int(diameter/diameterPerPixel), 1), thickest), colour)
}

// legend has the types that occur, with their counts in the last tally.
func legend(classes []annotation.Class, tallies ...tally) (keys []preview.Key) {
	for kind, class := range classes {
		if slices.ContainsFunc(tallies, func(t tally) bool { return t.counts[kind] > 0 }) {
			var counts []string
			for _, t := range tallies {
				counts = append(counts, strconv.Itoa(t.counts[kind]))
			}
			keys = append(keys, preview.Key{Text: fmt.Sprintf("%s: %s", tasks.ClassLabel("type", class.Name), strings.Join(counts, " true, ")), Colour: preview.OutlineColour(kind)})
			keys[len(keys)-1].Name = tasks.ClassLabel("type", class.Name)
			if len(tallies) > 1 {
				keys[len(keys)-1].Text += " predicted"
			}
		}
	}
	return keys
}

func (s *setup) view(v *viewer.Subject, sample, prediction data.Sample) {
	v.Classes = nil
	for kind, class := range s.cellClasses() {
		v.Classes = append(v.Classes, viewer.Class{Name: class.Name, Colour: preview.OutlineColour(kind)})
	}
	for i, l := range v.Layers {
		if from, typed := map[string]data.Sample{viewer.Truth: sample, viewer.Prediction: prediction}[l.Role]; typed && s.Data.Classes != nil {
			v.Layers[i].Types = cellTypes(from)
		}
	}
}

// cellTypes gives each pixel the type of its cell, which is what is scored.
func cellTypes(s data.Sample) data.Field {
	kinds, f := map[float32]float32{}, s.Fields[ids]
	for _, cell := range instanceMap(s).Cells() {
		kinds[float32(cell.ID)] = float32(cell.Type)
	}
	f.Kind, f.Values = data.Labels, slices.Clone(f.Values)
	for i, id := range f.Values {
		f.Values[i] = kinds[id]
	}
	return f
}
