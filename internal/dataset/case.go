package dataset

import (
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Case is a sample as a model reads it, on its own grid. A large image stays as compact
// as its file had it, and is converted a box at a time.
type Case struct {
	*Entry
	Origin imageio.Origin
	// Slide is set if the image stays on disk. It must then be closed. Err is the first failure to read from it.
	Slide *imageio.Slide
	Err   error

	held     data.Sample
	overview data.Sample
	large    map[string]func(offset, space []int) data.Field
}

// Open reads the files that an entry has, by settings that are complete.
func (s Schema) Open(e *Entry, d *config.Data) (*Case, error) {
	if c, err := s.openSlide(e, d); c != nil || err != nil {
		return c, err
	}
	o, err := s.open(e, d, nil)
	if err != nil {
		return nil, err
	}
	if err := checkDims(d, o.grid.path, o.grid.space); err != nil {
		return nil, err
	}
	c := &Case{
		Entry: e, Origin: imageio.Origin{Path: o.grid.path, Array: o.grid.Array},
		large: map[string]func(offset, space []int) data.Field{},
		held:  data.Sample{ID: e.ID, Fields: map[string]data.Field{}, Spacing: o.grid.Spacing(), Twins: d.TwinClasses()},
	}
	for _, field := range s.Fields {
		switch layers := o.layers[field.Name]; {
		case layers == nil || field.Kind == data.Labels && d.Classes == nil:
		case field.Raw:
			c.held.Fields[field.Name] = layers[0].intensities(field.Kind, make([]int, d.Dims), layers[0].space)
		case field.Kind == data.Image:
			err = c.addImage(field.Name, layers, d)
		case field.Kind == data.Labels:
			c.held.Fields[field.Name], err = layers[0].classes(s.reading(field.Predicted, d))
		case field.Kind == data.Instances:
			c.held.Fields[field.Name], _, err = instanceMap(layers)
		case field.Kind == data.Weights:
			c.held.Fields[field.Name], err = layers[0].weights()
		default:
			err = layers[0].addMeasures(c.held.Fields, field, e, d)
		}
		if err != nil {
			return nil, err
		}
	}
	c.applyMask(s)
	maps.Copy(c.held.Fields, e.Constants)
	return c, nil
}

func (c *Case) addImage(name string, s stack, d *config.Data) error {
	if err := checkChannels(d, s[0].path, s.channels(), len(s)); err != nil {
		return err
	}
	channels, space := *d.Channels, s[0].space
	measured := make([]levels, channels)
	var last data.Field
	for _, last = range s.slabs(channels) {
		measure(last, measured)
	}
	scalings := s.scalings(d, measured)
	if slices.Equal(last.Space(), space) {
		c.held.Fields[name] = normalise(last, scalings)
	} else {
		c.large[name] = func(offset, space []int) data.Field { return normalise(s.read(offset, space, channels), scalings) }
	}
	return nil
}

func (l layer) classes(d *config.Data) (data.Field, error) {
	values, err := l.labels(d.Palette == "colour")
	f := data.Field{Kind: data.Labels, Shape: append(slices.Clone(l.space), 1), Values: make([]float32, len(values))}
	value, class := int32(math.MinInt32), 0
	for i, v := range values {
		if v != value {
			value, class = v, classOf(d, config.Label(v))
			if class >= len(d.Classes) {
				return f, outOfRange(d, l.path, config.Label(v))
			}
		}
		f.Values[i] = float32(class)
	}
	return f, err
}

// weights are taken as they are stored.
func (l layer) weights() (data.Field, error) {
	f := l.intensities(data.Weights, make([]int, len(l.space)), l.space)
	if f.Channels() == 3 {
		f.Shape, f.Values = append(f.Space(), 1), greyOrColour(f.Values, 3)
	}
	if f.Channels() > 1 || !tensor.Finite(f.Values...) || slices.Min(f.Values) < 0 {
		return f, fault.Input("%s must have one finite number from 0 for each pixel: correct the file", l.path)
	}
	return f, nil
}

func (c *Case) applyMask(s Schema) {
	mask := c.held.Fields[Mask.Name].Values
	if !s.KeepsMask {
		delete(c.held.Fields, Mask.Name)
	}
	for _, field := range s.Fields {
		values := c.held.Fields[field.Name].Values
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

// Grid gives the sample's name, spacing and twins, and its size.
func (c *Case) Grid() (data.Sample, []int) { return c.held, c.Origin.Array.Space() }

// Crop gives a box within the sample.
func (c *Case) Crop(offset, space []int) data.Sample {
	s := c.held
	s.Fields = maps.Clone(s.Fields)
	if !slices.Equal(space, c.Origin.Array.Space()) {
		s = data.Crop(s, offset, space)
	}
	for name, read := range c.large {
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
	if len(c.large) == 0 {
		return c.held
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
	s := c.held
	s.Fields = maps.Clone(s.Fields)
	if s.Space() != nil {
		s = data.Resize(s, small)
	}
	for name, read := range c.large {
		var f data.Field
		for row := 0; row < small[0]; row += strip {
			offset := make([]int, len(space))
			from := slices.Clone(space)
			to := slices.Clone(small)
			offset[0] = row * space[0] / small[0]
			to[0] = min(strip, small[0]-row)
			from[0] = (row+to[0])*space[0]/small[0] - offset[0]
			part := Resized(read(offset, from), to)
			f.Shape = append(slices.Clone(small), part.Channels())
			f.Values = append(f.Values, part.Values...)
		}
		s.Fields[name] = f
	}
	return s
}
