package synth

import (
	"math"
	"math/rand/v2"
)

// A motion takes a layer's points from the first view to the second, relative to its
// centre. It is a chain of steps with exact inverses, so that both views can be drawn.
type motion struct {
	bend    [2]float64 // t becomes t / (1 - bend·t), on each axis
	ripples [2]ripple
	strain  [2][2]float64 // a matrix, less the identity
	shift   [2]float64
}

func (m *motion) forward(u, v float64) (x, y float64) {
	u = u/(1-m.bend[0]*u) + m.ripples[0].at(v)
	v = v/(1-m.bend[1]*v) + m.ripples[1].at(u)
	return u + m.strain[0][0]*u + m.strain[0][1]*v + m.shift[0], v + m.strain[1][0]*u + m.strain[1][1]*v + m.shift[1]
}

func (m *motion) back(x, y float64) (u, v float64) {
	a := 1 + m.strain[0][0]
	b := m.strain[0][1]
	c := m.strain[1][0]
	d := 1 + m.strain[1][1]
	x, y, scale := x-m.shift[0], y-m.shift[1], 1/(a*d-b*c)
	u, v = scale*(d*x-b*y), scale*(a*y-c*x)
	v -= m.ripples[1].at(u)
	v /= 1 + m.bend[1]*v
	u -= m.ripples[0].at(v)
	return u / (1 + m.bend[0]*u), v
}

// spread bounds how far the points within a reach stray from the shift, along each axis.
func (m *motion) spread(reach [2]float64) (spread [2]float64) {
	for axis, side := range reach {
		bent := math.Abs(m.bend[axis]) * side
		spread[axis] = bent*side/(1-bent) + math.Abs(m.ripples[axis].height)
		reach[axis] += spread[axis]
	}
	for axis, row := range m.strain {
		spread[axis] += math.Abs(row[0])*reach[0] + math.Abs(row[1])*reach[1]
	}
	return spread
}

// limit weakens all but the shift, until no point strays further than a length. It returns how far any does.
func (m *motion) limit(reach [2]float64, length float64) float64 {
	spread := m.spread(reach)
	longest := math.Hypot(spread[0], spread[1])
	if longest <= length {
		return longest
	}
	share := length / longest
	for axis := range 2 {
		m.bend[axis] *= share
		m.ripples[axis].height *= share
		m.strain[axis] = [2]float64{share * m.strain[axis][0], share * m.strain[axis][1]}
	}
	return length
}

// curve may bend and ripple one axis. The bend stays far from its pole for twice the extent.
func (m *motion) curve(r *rand.Rand, axis int, extent, slope float64) {
	if chance(r, 0.5) {
		m.bend[axis] = signed(r, min(slope, 0.15)) / extent
	}
	if chance(r, 0.4) {
		m.ripples[axis] = newRipple(r, extent*uniform(r, 0.7, 5), slope*r.Float64())
	}
}

// surface is a slanted and curved one, seen by a stereo rig. Its disparity is 0 at its centre.
func surface(r *rand.Rand, extent float64) (m motion) {
	slope := logUniform(r, 0.01, 0.35)
	m.strain[0] = [2]float64{signed(r, slope), signed(r, slope)}
	m.curve(r, 0, extent, slope)
	return m
}

// deformation turns, zooms, shears and bends about the centre.
func deformation(r *rand.Rand, extent float64) (m motion) {
	slope := logUniform(r, 0.005, 0.25)
	zoom := signed(r, slope)
	turn := signed(r, slope) * r.Float64()
	shear := slope * r.Float64() / 2
	m.strain = [2][2]float64{
		{zoom + signed(r, shear), signed(r, shear) - turn}, {signed(r, shear) + turn, zoom + signed(r, shear)},
	}
	m.curve(r, 0, extent, slope)
	m.curve(r, 1, extent, slope)
	return m
}
