package data

import (
	"math"
	"slices"
)

// An axisTransform says that the old grid's x and y are now at x·scale + shift, after any swap of the two.
type axisTransform struct {
	swapped      bool
	scale, shift [2]float64
}

// alongAxis is a transform of one axis of a grid. That of a volume's depth does nothing.
func alongAxis(axis, axes int, scale, shift float64) axisTransform {
	t := axisTransform{scale: [2]float64{1, 1}}
	if i := axes - 1 - axis; i < 2 {
		t.scale[i], t.shift[i] = scale, shift
	}
	return t
}

// applyTransform adjusts the values that are measured in pixels or along axes. It changes them in place.
func (f Field) applyTransform(t axisTransform) {
	switch v := f.Values; f.Kind {
	case Disparity:
		scaleChannels(v, t.stretch(0))
	case Flow:
		t.swapPairs(v)
		scaleChannels(v, float32(t.scale[0]), float32(t.scale[1]))
	case Directions:
		t.swapPairs(v)
		scaleChannels(v, t.sign(0), t.sign(1))
	case Intrinsics:
		t.swapPairs(v)
		for i := range 2 {
			v[i] *= t.stretch(i)
			v[2+i] = float32(float64(v[2+i])*t.scale[i] + t.shift[i])
		}
	case Pose:
		t.transformPose(v)
	}
}

// sign is -1 if the transform mirrors x (0) or y (1), and else 1.
func (t axisTransform) sign(i int) float32 { return float32(math.Copysign(1, t.scale[i])) }

// stretch is the scale without its sign.
func (t axisTransform) stretch(i int) float32 { return float32(math.Abs(t.scale[i])) }

// swapPairs exchanges x and y in values of [..., 2], if the transform does.
func (t axisTransform) swapPairs(values []float32) {
	if !t.swapped {
		return
	}
	for pair := range slices.Chunk(values, 2) {
		pair[0], pair[1] = pair[1], pair[0]
	}
}

// transformPose swaps and mirrors the axes of both cameras of a [3, 4] pose.
func (t axisTransform) transformPose(pose []float32) {
	old := slices.Clone(pose)
	from, signs := []int{0, 1, 2, 3}, []float32{t.sign(0), t.sign(1), 1, 1}
	if t.swapped {
		from[0], from[1] = 1, 0
	}
	for i := range pose {
		row, column := i/4, i%4
		pose[i] = old[4*from[row]+from[column]] * signs[row] * signs[column]
	}
}

// scaleChannels multiplies values of [..., len(factors)]. Unknown ones stay +Inf.
func scaleChannels(values []float32, factors ...float32) {
	for c, factor := range factors {
		if factor == 1 {
			continue
		}
		for i := c; i < len(values); i += len(factors) {
			if values[i] <= math.MaxFloat32 {
				values[i] *= factor
			}
		}
	}
}

// mapFields gives a sample whose fields on the grid are changed into new ones, and whose values follow some transforms.
func (s Sample) mapFields(change func(Field) Field, transforms ...axisTransform) Sample {
	fields := s.Fields
	s.Fields = make(map[string]Field, len(fields))
	for name, f := range fields {
		if f.Kind.OnGrid() {
			f = change(f)
		} else {
			f.Values = slices.Clone(f.Values)
		}
		for _, t := range transforms {
			f.applyTransform(t)
		}
		s.Fields[name] = f
	}
	return s
}
