package read

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// scale is what a file's values are divided by, or 0 to leave that to its format. An
// entry's own scale applies to any truth, and data.scale only to whole numbers.
func (l fieldFile) scale(field dataset.Field, e *dataset.Entry, d *config.Data) float64 {
	if l.Type.Kind == 'f' && (e.Scale == 0 || field.Predicted) || field.Kind == data.Flow {
		return 0
	}
	return max(cmp.Or(e.Scale, d.Scale), 0)
}

// addContinuous reads disparity, flow or depth.
func (l fieldFile) addContinuous(fields map[string]data.Field, field dataset.Field, e *dataset.Entry, d *config.Data) (err error) {
	scale := l.scale(field, e, d)
	var r *imageio.Raster
	switch field.Kind {
	case data.Disparity:
		r, err = l.Disparity(scale)
	case data.Depth:
		r, err = l.Depth(scale)
	default:
		r, err = l.Flow()
	}
	if errors.Is(err, imageio.ErrNoScale) {
		return fault.Input("%s has whole numbers with no known unit: "+
			"set data.scale, or a manifest's column scale, to what they must be divided by", l.path)
	} else if err != nil {
		return fault.Input("%s %w", l.path, err)
	}
	if field.Kind == data.Disparity && l.DefaultScale() == 0 && scale == 0 {
		l.note(noteSintel)
	}
	f := data.Field{Kind: field.Kind, Shape: r.Shape, Values: r.Values}
	if !slices.Equal(f.Space(), l.space) {
		if e.Scale != dataset.ByFormat { // Spring's own layout
			l.note(noteHalved)
		}
		var fine data.Field
		f, fine = downsampleByTwo(f)
		if !field.Predicted {
			fields[dataset.Subpixels] = fine
		}
	}
	fields[field.Name] = f
	return nil
}

// downsampleByTwo gives each 2×2 block's mean, which is unknown if any part is, and its four parts.
func downsampleByTwo(f data.Field) (mean, parts data.Field) {
	height := f.Shape[0] / 2
	width := f.Shape[1] / 2
	channels := f.Channels()
	mean = data.Field{Kind: f.Kind, Shape: []int{height, width, channels}, Values: make([]float32, len(f.Values)/4)}
	parts = data.Field{Shape: []int{height, width, 4 * channels}}
	for i, at := range tensor.Positions([]int{height, width, 2, 2, channels}) {
		v := f.Values[((2*at[0]+at[2])*2*width+2*at[1]+at[3])*channels+at[4]]
		parts.Values = append(parts.Values, v)
		mean.Values[i/(4*channels)*channels+at[4]] += v / 4
	}
	return mean, parts
}

func (f *sampleStats) addContinuous(l fieldFile, field dataset.Field, e *dataset.Entry, d *config.Data) error {
	fields := map[string]data.Field{}
	scale := l.scale(field, e, d)
	f.ByDataScale = f.ByDataScale || scale > 0 && e.Scale == 0
	if err := l.addContinuous(fields, field, e, d); err != nil || field.Predicted {
		return err
	}
	if field.Kind != data.Flow {
		f.Divisor = cmp.Or(scale, l.DefaultScale(), 1)
	}
	f.NoValidPixels = true
	if field.Kind == data.Depth && l.Type.Kind != 'f' && cmp.Or(e.Scale, d.Scale) == 0 {
		l.note(noteKITTIUnit)
	}
	for pixel := range slices.Chunk(fields[field.Name].Values, fields[field.Name].Channels()) {
		if tensor.Finite(pixel...) {
			f.NoValidPixels = false
			f.MaxTarget = max(f.MaxTarget, math.Abs(float64(pixel[0])), math.Abs(float64(pixel[len(pixel)-1])))
		}
	}
	if f.NoValidPixels {
		l.note(noteNoTarget)
	}
	return nil
}
