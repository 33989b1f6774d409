package data

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/tensor"
)

// A Kind says what a field's values mean.
type Kind uint8

const (
	// Image is any values per pixel that move with their pixel, such as colours.
	Image Kind = iota
	// Labels is one class number per pixel, or [Ignore].
	Labels
	// Weights says how much each pixel counts in a loss.
	Weights
	// Scores has a probability for each class. A model gives them as logits.
	Scores
	// Instances has the id of each pixel's object, 0 for none, or [Ignore].
	Instances
	// Disparity is how many pixels further left a second image shows each pixel. +Inf is unknown.
	Disparity
	// Flow is how many pixels each one moves in x and y. +Inf in both is unknown.
	Flow
	// Directions has an x and a y for each pixel, which turn with the grid and do not scale with it.
	Directions
	// Depth is the distance along the camera's axis. +Inf is unknown.
	Depth

	// Intrinsics is a camera's [fx, fy, cx, cy], in pixels. It and the kinds below are not on the grid.
	Intrinsics
	// Pose is [3, 4]: the rotation and translation from the sample's camera into another that is changed alike.
	Pose
	// Values has any shape, and no change of geometry touches it.
	Values
)

// Ignore labels a pixel that counts in no loss and no metric.
const Ignore = -1

// OnGrid reports whether fields of the kind have values for each pixel.
func (k Kind) OnGrid() bool { return k < Intrinsics }

// Unknown is what a field of the kind has beyond the edge of the grid.
func (k Kind) Unknown() float32 {
	switch k {
	case Labels, Instances:
		return Ignore
	case Disparity, Flow, Depth:
		return float32(math.Inf(1))
	}
	return 0
}

// exact reports whether values must be copied from the nearest pixel, and never mixed.
func (f Field) exact() bool {
	return f.Kind == Labels || f.Kind == Instances || f.Kind == Weights || f.Kind.Unknown() > 0 && !tensor.Finite(f.Values...)
}

// A move says that the old grid's x and y are now at x·scale + shift, after any swap of the two.
type move struct {
	swapped      bool
	scale, shift [2]float64
}

// along is a move of one axis of a grid. That of a volume's depth does nothing.
func along(axis, axes int, scale, shift float64) move {
	m := move{scale: [2]float64{1, 1}}
	if i := axes - 1 - axis; i < 2 {
		m.scale[i], m.shift[i] = scale, shift
	}
	return m
}

// follow adjusts the values that are measured in pixels or along axes. It changes them in place.
func (f Field) follow(m move) {
	v := f.Values
	sign := func(i int) float32 { return float32(math.Copysign(1, m.scale[i])) }
	factors := map[Kind][]float32{
		Disparity:  {float32(m.scale[0]) * sign(0)},
		Flow:       {float32(m.scale[0]), float32(m.scale[1])},
		Directions: {sign(0), sign(1)},
	}[f.Kind]
	for i := 0; m.swapped && (len(factors) == 2 || f.Kind == Intrinsics) && i < len(v); i += 2 {
		v[i], v[i+1] = v[i+1], v[i]
	}
	for c, factor := range factors {
		for i := c; factor != 1 && i < len(v); i += len(factors) {
			if v[i] <= math.MaxFloat32 {
				v[i] *= factor
			}
		}
	}
	for i := 0; f.Kind == Intrinsics && i < 2; i++ {
		v[i], v[2+i] = v[i]*float32(m.scale[i])*sign(i), float32(float64(v[2+i])*m.scale[i]+m.shift[i])
	}
	if f.Kind == Pose {
		old, from, signs := slices.Clone(v), []int{0, 1, 2, 3}, []float32{sign(0), sign(1), 1, 1}
		if m.swapped {
			from[0], from[1] = 1, 0
		}
		for i := range v {
			v[i] = old[4*from[i/4]+from[i%4]] * signs[i/4] * signs[i%4]
		}
	}
}

// each gives a sample whose fields on the grid are changed into new ones, and whose values follow some moves.
func (s Sample) each(change func(Field) Field, moves ...move) Sample {
	fields := s.Fields
	s.Fields = make(map[string]Field, len(fields))
	for name, f := range fields {
		if f.Kind.OnGrid() {
			f = change(f)
		} else {
			f.Values = slices.Clone(f.Values)
		}
		for _, m := range moves {
			f.follow(m)
		}
		s.Fields[name] = f
	}
	return s
}
