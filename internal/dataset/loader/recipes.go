package loader

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// recipes are published augmentations, for images from 0 to 1: those of CroCo-Stereo and
// CroCo-Flow (Weinzaepfel et al., 2023), and of Monodepth2 (Godard et al., 2019).
var recipes = map[string]func(a augmenter, s data.Sample, inputs []string) data.Sample{
	"stereo": augmenter.stereo,
	"flow":   augmenter.flow,
	"depth":  augmenter.depth,
}

func (a augmenter) between(low, high float64) float64 { return low + (high-low)*a.Float64() }
func (a augmenter) happens(p float64) bool            { return a.Float64() < p }

// Generated is the ID of a sample that was drawn for one use, at the size of a crop.
const Generated = "(generated)"

// scaledCrop gives a crop of the sample as scaled in y and x, or enlarged more where it would
// be too small. It cuts first, so its cost does not grow with the sample.
func (a augmenter) scaledCrop(s data.Sample, scales ...float64) data.Sample {
	crop, space := a.settings.CropSpace(), s.Space()
	if s.ID == Generated {
		return s
	}
	box := make([]int, len(crop))
	for axis, side := range crop {
		box[axis] = min(max(int(math.Round(float64(side)/scales[axis])), 1), space[axis])
	}
	return data.Resize(data.Crop(s, a.place(s, box), box), crop)
}

// mirror flips along those of y and x that augment.flip has, each with its own probability.
func (a augmenter) mirror(s data.Sample, chances ...float64) data.Sample {
	for axis, name := range []string{"y", "x"} {
		if slices.Contains(a.Flip, name) && a.happens(chances[axis]) {
			s = data.Flip(s, axis)
		}
	}
	return s
}

func (a augmenter) stereo(s data.Sample, inputs []string) data.Sample {
	const large = 800
	stretch := 1.0
	if a.happens(0.5) {
		low, high := 0.0, 1.0
		if slices.Min(s.Space()) >= large {
			low, high = -0.2, 0.4
		}
		stretch = math.Exp2(a.between(low, high))
	}
	s = a.scaledCrop(s, 1, stretch)
	if len(a.Flip) > 0 && a.happens(0.5) {
		s = data.Flip(s, 0)
	}
	if a.happens(0.5) {
		s.Fields[inputs[1]] = a.misalign(s.Fields[inputs[1]])
	}
	if !a.Jitter {
		return s
	}
	changes := []change{
		contrast.within(0.8, 1.2), gamma.within(0.7, 1.5), brightness.within(0.5, 2),
		hue.within(-0.1, 0.1), saturation.within(0.8, 1.2),
	}
	order := a.Perm(len(changes))
	if a.happens(0.5) {
		order = order[:1]
	}
	for _, i := range order {
		c := changes[i]
		if a.happens(0.5) {
			factor := a.between(c.low, c.high)
			c.apply(factor, s.Fields[inputs[0]])
			if a.happens(0.5) {
				factor = a.between(c.low, c.high)
			}
			c.apply(factor, s.Fields[inputs[1]])
		}
	}
	return s
}

// misalign turns an image a little about some point, and shifts it vertically, as imperfect rectification does.
func (a augmenter) misalign(f data.Field) data.Field {
	sin, cos := math.Sincos(0.1 * a.either() * math.Pi / 180)
	centreY := a.Float64() * float64(f.Shape[0])
	centreX := a.Float64() * float64(f.Shape[1])
	shift := a.Misalign * a.either()
	positions := data.Field{Shape: append(f.Space(), 2), Values: make([]float32, 0, 2*ir.Size(f.Space()))}
	for _, at := range tensor.Positions(f.Space()) {
		y, x := float64(at[0])-shift-centreY, float64(at[1])-centreX
		positions.Values = append(positions.Values, float32(centreY+cos*y+sin*x), float32(centreX+cos*x-sin*y))
	}
	return data.Warp(data.Sample{Fields: map[string]data.Field{"": f}}, positions).Fields[""]
}

func (a augmenter) flow(s data.Sample, inputs []string) data.Sample {
	scales := []float64{1, 1}
	if a.happens(0.8) {
		both, stretch := a.between(-0.2, 0.5), 0.0
		if a.happens(0.8) {
			stretch = 0.2
		}
		scales = []float64{math.Exp2(both + stretch*a.either()), math.Exp2(both + stretch*a.either())}
	}
	s = a.mirror(a.scaledCrop(s, scales...), 0.1, 0.5)
	const strength, turns = 0.4, 0.5 / 3.14 // as published
	first, second := s.Fields[inputs[0]], s.Fields[inputs[1]]
	if a.happens(0.2) {
		a.jitter(strength, turns, first)
		a.jitter(strength, turns, second)
	} else {
		a.jitter(strength, turns, first, second)
	}
	return s
}

// Clean marks the copy of an input that the depth recipe leaves in its own colours, for a loss to compare.
const Clean = " clean"

func (a augmenter) depth(s data.Sample, inputs []string) data.Sample {
	zoom := 1 + a.Scale*a.Float64()
	s = a.mirror(a.scaledCrop(s, zoom, zoom), 0.5, 0.5)
	var frames []data.Field
	for _, name := range inputs {
		if f, ok := s.Fields[name]; ok {
			s.Fields[name+Clean] = data.Field{Shape: f.Shape, Values: slices.Clone(f.Values)}
			frames = append(frames, f)
		}
	}
	a.jitter(0.2, 0.05, frames...)
	return s
}
