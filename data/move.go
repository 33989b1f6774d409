package data

import (
	"math"
	"slices"
)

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
	switch v := f.Values; f.Kind {
	case Disparity:
		scaleChannels(v, m.stretch(0))
	case Flow:
		m.swapPairs(v)
		scaleChannels(v, float32(m.scale[0]), float32(m.scale[1]))
	case Directions:
		m.swapPairs(v)
		scaleChannels(v, m.sign(0), m.sign(1))
	case Intrinsics:
		m.swapPairs(v)
		for i := range 2 {
			v[i] *= m.stretch(i)
			v[2+i] = float32(float64(v[2+i])*m.scale[i] + m.shift[i])
		}
	case Pose:
		m.turnPose(v)
	}
}

// sign is -1 if the move mirrors x (0) or y (1), and else 1.
func (m move) sign(i int) float32 { return float32(math.Copysign(1, m.scale[i])) }

// stretch is the scale without its sign.
func (m move) stretch(i int) float32 { return float32(math.Abs(m.scale[i])) }

// swapPairs exchanges x and y in values of [..., 2], if the move does.
func (m move) swapPairs(values []float32) {
	if !m.swapped {
		return
	}
	for pair := range slices.Chunk(values, 2) {
		pair[0], pair[1] = pair[1], pair[0]
	}
}

// turnPose swaps and mirrors the axes of both cameras of a [3, 4] pose.
func (m move) turnPose(pose []float32) {
	old := slices.Clone(pose)
	from, signs := []int{0, 1, 2, 3}, []float32{m.sign(0), m.sign(1), 1, 1}
	if m.swapped {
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
