package synth

import (
	"math"
	"math/rand/v2"
)

// A travel is a camera's motion. A point at p with inverse depth w, from 0 to 1, moves to
//
//	focus + (p - focus + sideways·w) / (1 - ahead·w) + pan
type travel struct {
	focus, sideways, pan [2]float64 // in pixels
	ahead                float64
}

// newTravel moves no point of the image further than a length.
func (p *Pairs) newTravel(r *rand.Rand, length float64) travel {
	width, height := float64(p.Width), float64(p.Height)
	t := travel{focus: [2]float64{width * uniform(r, 0.1, 0.9), height * uniform(r, 0.15, 0.7)}}
	radius := math.Hypot(max(t.focus[0], width-t.focus[0]), max(t.focus[1], height-t.focus[1]))
	panning, sliding := 0.4*math.Pow(r.Float64(), 2), 0.6*math.Pow(r.Float64(), 2)
	expansion := min((1-panning-sliding)*length/radius, 0.5)
	t.ahead = expansion / (1 + expansion)
	if chance(r, 0.25) {
		t.ahead = -t.ahead
	}
	t.pan, t.sideways = randomVector(r, panning*length), randomVector(r, sliding*length/(1+expansion))
	return t
}

func randomVector(r *rand.Rand, length float64) [2]float64 {
	sin, cos := math.Sincos(randomAngle(r))
	return [2]float64{length * cos, length * sin}
}

// place makes a layer the plane with some inverse depth at its centre, and a slope of it. Its motion is then a homography.
func (t travel) place(l *layer, inverseDepth float64, slope [2]float64) {
	zoom := 1 / (1 - t.ahead*inverseDepth)
	l.motion = motion{projective: [2]float64{zoom * t.ahead * slope[0], zoom * t.ahead * slope[1]}}
	for i := range 2 {
		fromFocus := l.centre[i] - t.focus[i]
		moved := zoom * (fromFocus + t.sideways[i]*inverseDepth)
		l.shift[i] = moved - fromFocus + t.pan[i]
		for j := range 2 {
			l.strain[i][j] = moved*l.projective[j] + zoom*t.sideways[i]*slope[j]
		}
		l.strain[i][i] += zoom - 1
	}
	l.slope = slope
	l.front = inverseDepth + l.rise()
}

// travelling lays out a scene for a moving camera: a far backdrop, often a floor and walls that meet it near the focus of
// expansion, and objects at all depths, of which some move by themselves.
func (p *Pairs) travelling(r *rand.Rand, fastest float64) []*layer {
	ownShare := uniform(r, 0.1, 0.5)
	t := p.newTravel(r, (1-ownShare)*fastest)
	backdrop, furthest := p.backdrop(r), logUniform(r, 0.01, 0.5)
	t.place(backdrop, furthest, [2]float64{})
	layers := []*layer{backdrop}
	for wall, likelihood := range wallLikelihoods {
		if !chance(r, 1.6*likelihood) {
			continue
		}
		l := p.backdrop(r)
		sin, cos := math.Sincos(float64(wall)*math.Pi/2 + symmetric(r, 0.15))
		l.slope = [2]float64{sin, cos}
		fromHorizon := sin*(l.centre[0]-t.focus[0]) + cos*(l.centre[1]-t.focus[1])
		gradient := uniform(r, 0.5, 1) / (fromHorizon + l.rise())
		t.place(l, gradient*fromHorizon, [2]float64{gradient * sin, gradient * cos})
		layers = append(layers, l)
	}
	objects := p.objects(r)
	for _, l := range objects[:1+r.IntN(len(objects))] {
		inverseDepth := furthest + (1-furthest)*math.Pow(uniform(r, 0.05, 1), 2)
		t.place(l, inverseDepth, [2]float64{})
		if chance(r, 0.4) {
			l.wander(r, ownShare*fastest)
		}
		layers = append(layers, l)
	}
	return layers
}

// wander adds an object's own motion, of at most a length. Some of it is towards the camera or away from it, as in traffic.
func (l *layer) wander(r *rand.Rand, length float64) {
	radius := math.Hypot(l.halfSize[0], l.halfSize[1])
	zoom := min(0.5, length/radius) * uniform(r, -0.6, 1)
	own := randomVector(r, (length-math.Abs(zoom)*radius)*r.Float64())
	for i := range 2 {
		l.strain[i][i] += zoom
		l.shift[i] += own[i]
	}
}
