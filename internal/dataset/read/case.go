// Package read decodes the files of an entry into a sample: aligned on one grid, with intensities normalised and labels mapped to classes.
package read

import (
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Case is a sample as a model reads it, on its own grid. A large image stays as compact
// as its file had it, and is converted a box at a time.
type Case struct {
	*dataset.Entry
	Origin imageio.Origin
	// Slide is set if the image stays on disk. It must then be closed. Err is the first failure to read from it.
	Slide *imageio.Slide
	Err   error
	// Notes are those of this reading. A slide's grow as it is read.
	Notes *dataset.Notes

	eager    data.Sample
	overview data.Sample
	lazy     map[string]func(offset, space []int) data.Field
}

// Open reads the files that an entry has, by settings that are complete.
func Open(s dataset.Schema, e *dataset.Entry, d *config.Data) (*Case, error) {
	if c, err := openSlide(s, e, d); c != nil || err != nil {
		return c, err
	}
	notes := new(dataset.Notes)
	o, err := open(s, e, d, nil, notes)
	if err != nil {
		return nil, err
	}
	if err := CheckDims(d, o.grid.path, o.grid.space); err != nil {
		return nil, err
	}
	c := &Case{
		Entry: e, Notes: notes, Origin: imageio.Origin{Path: o.grid.path, Array: o.grid.Array},
		lazy:  map[string]func(offset, space []int) data.Field{},
		eager: data.Sample{ID: e.ID, Fields: map[string]data.Field{}, Spacing: o.grid.Spacing(), Twins: d.MirroredClasses()},
	}
	for _, field := range s.Fields {
		switch files := o.files[field.Name]; {
		case files == nil || field.Kind == data.Labels && d.Classes == nil:
		case field.Raw:
			c.eager.Fields[field.Name] = files[0].intensities(field.Kind, make([]int, d.Dims), files[0].space)
		case field.Kind == data.Image:
			err = c.addImage(field.Name, files, d)
		case field.Kind == data.Labels:
			c.eager.Fields[field.Name], err = files[0].classes(s.LabelSettings(field.Predicted, d))
		case field.Kind == data.Instances:
			c.eager.Fields[field.Name], _, err = instanceMap(files)
		case field.Kind == data.Weights:
			c.eager.Fields[field.Name], err = files[0].weights()
		default:
			err = files[0].addContinuous(c.eager.Fields, field, e, d)
		}
		if err != nil {
			return nil, err
		}
	}
	c.applyMask(s)
	maps.Copy(c.eager.Fields, e.Constants)
	return c, nil
}

func (c *Case) addImage(name string, s imageFiles, d *config.Data) error {
	if err := CheckChannels(d, s[0].path, s.channels(), len(s)); err != nil {
		return err
	}
	channels, space := *d.Channels, s[0].space
	stats := make([]channelStats, channels)
	var last data.Field
	for _, last = range s.slabs(channels) {
		addToStats(last, stats)
	}
	s.noteNonFinite(stats)
	normalisations := s.normalisations(d, stats)
	if slices.Equal(last.Space(), space) {
		c.eager.Fields[name] = normalise(last, normalisations)
	} else {
		c.lazy[name] = func(offset, space []int) data.Field {
			return normalise(s.read(offset, space, channels), normalisations)
		}
	}
	return nil
}

func (l fieldFile) classes(d *config.Data) (data.Field, error) {
	values, err := l.labels(d.Palette == "colour")
	f := data.Field{Kind: data.Labels, Shape: append(slices.Clone(l.space), 1), Values: make([]float32, len(values))}
	value, class := int32(math.MinInt32), 0
	for i, v := range values {
		if v != value {
			value, class = v, dataset.ClassOf(d, config.Label(v))
			if class >= len(d.Classes) {
				return f, dataset.LabelError(d, l.path, config.Label(v))
			}
		}
		f.Values[i] = float32(class)
	}
	return f, err
}

// weights are taken as they are stored.
func (l fieldFile) weights() (data.Field, error) {
	f := l.intensities(data.Weights, make([]int, len(l.space)), l.space)
	if f.Channels() == 3 {
		f.Shape, f.Values = append(f.Space(), 1), convertChannels(f.Values, 3)
	}
	if f.Channels() > 1 || !tensor.Finite(f.Values...) || slices.Min(f.Values) < 0 {
		return f, fault.Input("%s must have one finite number from 0 for each pixel: correct the file", l.path)
	}
	return f, nil
}

func (c *Case) applyMask(s dataset.Schema) {
	mask := c.eager.Fields[dataset.Mask.Name].Values
	if !s.KeepsMask {
		delete(c.eager.Fields, dataset.Mask.Name)
	}
	for _, field := range s.Fields {
		values := c.eager.Fields[field.Name].Values
		unknown := field.Kind.Unknown()
		switch {
		case field.Predicted && unknown == data.Ignore:
			for i, v := range values {
				values[i] = max(v, 0)
			}
		case !field.Predicted && unknown != 0 && mask != nil:
			channels := len(values) / len(mask)
			for i := range values {
				if mask[i/channels] == 0 {
					values[i] = unknown
				}
			}
		}
	}
}

// Grid gives the sample's name, spacing and mirrored classes, and its size.
func (c *Case) Grid() (data.Sample, []int) { return c.eager, c.Origin.Array.Space() }

// Crop gives a box within the sample.
func (c *Case) Crop(offset, space []int) data.Sample {
	s := c.eager
	s.Fields = maps.Clone(s.Fields)
	if !slices.Equal(space, c.Origin.Array.Space()) {
		s = data.Crop(s, offset, space)
	}
	for name, read := range c.lazy {
		s.Fields[name] = read(offset, space)
	}
	return s
}

// Sample gives all of it.
func (c *Case) Sample() data.Sample {
	space := c.Origin.Array.Space()
	return c.Crop(make([]int, len(space)), space)
}

// Thumbnail gives all of it, at a size for looking at.
func (c *Case) Thumbnail() data.Sample {
	if c.Slide != nil {
		return c.overview
	}
	if len(c.lazy) == 0 {
		return c.eager
	}
	const side, strip = 1024, 16
	space := c.Origin.Array.Space()
	step := (slices.Max(space) + side - 1) / side
	if len(space) == 3 {
		step *= 4
	}
	small := slices.Clone(space)
	for axis := range small {
		small[axis] = max(small[axis]/step, 1)
	}
	s := c.eager
	s.Fields = maps.Clone(s.Fields)
	if s.Space() != nil {
		s = data.Resize(s, small)
	}
	for name, read := range c.lazy {
		var f data.Field
		for row := 0; row < small[0]; row += strip {
			offset := make([]int, len(space))
			from := slices.Clone(space)
			to := slices.Clone(small)
			offset[0] = row * space[0] / small[0]
			to[0] = min(strip, small[0]-row)
			from[0] = (row+to[0])*space[0]/small[0] - offset[0]
			part := dataset.Resized(read(offset, from), to)
			f.Shape = append(slices.Clone(small), part.Channels())
			f.Values = append(f.Values, part.Values...)
		}
		s.Fields[name] = f
	}
	return s
}
