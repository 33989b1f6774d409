package loader

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/colour"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/tensor"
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
	if low, high := 0.0, 1.0; a.happens(0.5) {
		if slices.Min(s.Space()) >= large {
			low, high = -0.2, 0.4
		}
		stretch = math.Exp2(a.between(low, high))
	}
	if s = a.scaledCrop(s, 1, stretch); len(a.Flip) > 0 && a.happens(0.5) {
		s = data.Flip(s, 0)
	}
	if a.happens(0.5) {
		s.Fields[inputs[1]] = a.misalign(s.Fields[inputs[1]])
	}
	if !a.Jitter {
		return s
	}
	changes := []change{contrast.within(0.8, 1.2), gamma.within(0.7, 1.5), brightness.within(0.5, 2), hue.within(-0.1, 0.1), saturation.within(0.8, 1.2)}
	order := a.Perm(len(changes))
	if a.happens(0.5) {
		order = order[:1]
	}
	for _, i := range order {
		if c := changes[i]; a.happens(0.5) {
			factor := a.between(c.low, c.high)
			if c.apply(factor, s.Fields[inputs[0]]); a.happens(0.5) {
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
	centreY, centreX, shift := a.Float64()*float64(f.Shape[0]), a.Float64()*float64(f.Shape[1]), a.Misalign*a.either()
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
		both, stretch := a.between(-0.2, 0.5), map[bool]float64{true: 0.2}[a.happens(0.8)]
		scales = []float64{math.Exp2(both + stretch*a.either()), math.Exp2(both + stretch*a.either())}
	}
	s = a.mirror(a.scaledCrop(s, scales...), 0.1, 0.5)
	if first, second := s.Fields[inputs[0]], s.Fields[inputs[1]]; a.happens(0.2) {
		a.jitter(0.4, 0.5/3.14, first)
		a.jitter(0.4, 0.5/3.14, second)
	} else {
		a.jitter(0.4, 0.5/3.14, first, second)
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
			s.Fields[name+Clean], frames = data.Field{Shape: f.Shape, Values: slices.Clone(f.Values)}, append(frames, f)
		}
	}
	a.jitter(0.2, 0.05, frames...)
	return s
}

// jitter changes some images alike, in random order.
func (a augmenter) jitter(strength, turns float64, images ...data.Field) {
	if !a.Jitter {
		return
	}
	low, high := 1-strength, 1+strength
	changes := []change{brightness.within(low, high), contrast.within(low, high), saturation.within(low, high), hue.within(-turns, turns)}
	for _, i := range a.Perm(len(changes)) {
		changes[i].apply(a.between(changes[i].low, changes[i].high), images...)
	}
}

// A change of colour has a factor that is drawn from a range.
type change struct {
	kind      changeKind
	low, high float64
}

type changeKind int

const (
	brightness changeKind = iota
	contrast
	gamma
	saturation
	hue
)

func (k changeKind) within(low, high float64) change { return change{k, low, high} }

// apply works in place, and clamps. Contrast is about the mean grey of all the images.
func (c change) apply(factor float64, images ...data.Field) {
	gain, mean := float32(1), 0.0
	if c.kind == brightness || c.kind == contrast {
		gain = float32(factor)
	}
	for i := 0; c.kind == contrast && i < len(images); i++ {
		mean += colour.MeanGrey(images[i].Values, images[i].Channels()) / float64(len(images))
	}
	for _, f := range images {
		switch {
		case c.kind == gamma:
			colour.Gamma(f.Values, 0, 1, factor)
		case c.kind == saturation && f.Channels() == 3:
			colour.Saturate(f.Values, factor)
		case c.kind == hue && f.Channels() == 3:
			colour.TurnHue(f.Values, factor)
		}
		for i, v := range f.Values {
			if v = gain*v + (1-gain)*float32(mean); v < 0 {
				v = 0
			} else if v > 1 {
				v = 1
			}
			f.Values[i] = v
		}
	}
}
