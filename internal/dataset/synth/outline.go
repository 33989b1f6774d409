package synth

import (
	"math"
	"math/rand/v2"
)

// An outline is a 2D shape about the origin: an ellipse or a box, which may be clipped, rippled and perforated.
type outline struct {
	halfSize    [2]float64 // of its bounding box
	sin, cos    float64
	long, short float64 // half of each side
	round       bool
	cuts        [][3]float64 // clipping half-planes, each a unit normal and a distance
	ripples     [2]ripple

	rim      float64     // if not 0, only a band this wide is left
	bar, gap float64     // if not 0, only bars are left
	holes    *textureMap // if not nil, it is dark where the shape is missing
}

// A ripple shifts one coordinate by a wave in the other, which is exactly invertible.
type ripple struct{ height, frequency, phase float64 }

func newRipple(r *rand.Rand, period, slope float64) ripple {
	return ripple{slope * period / 8, 1 / period, r.Float64()}
}

func (p ripple) at(t float64) float64 {
	if p.height == 0 {
		return 0
	}
	return p.height * wave(p.frequency*t+p.phase)
}

func newOutline(r *rand.Rand, long, short float64) *outline {
	o := &outline{long: long, short: short, round: chance(r, 0.35)}
	o.sin, o.cos = math.Sincos(randomAngle(r))
	for range r.IntN(4) {
		sin, cos := math.Sincos(symmetric(r, math.Pi))
		o.cuts = append(o.cuts, [3]float64{cos, sin, uniform(r, 0.3, 0.9) * math.Hypot(long*cos, short*sin)})
	}
	if chance(r, 0.5) {
		o.ripples = [2]ripple{
			newRipple(r, short*uniform(r, 0.7, 4), r.Float64()), newRipple(r, long*uniform(r, 0.5, 3), r.Float64()),
		}
	}
	long, short = long+o.ripples[0].height+1, short+o.ripples[1].height+1
	o.halfSize = [2]float64{long*math.Abs(o.cos) + short*math.Abs(o.sin), long*math.Abs(o.sin) + short*math.Abs(o.cos)}
	return o
}

// perforate sometimes makes a hoop, a fence or foliage of a shape.
func (o *outline) perforate(r *rand.Rand) {
	switch r.IntN(12) {
	case 0:
		o.rim = logUniform(r, 1.5, 10)
	case 1:
		o.bar, o.gap = logUniform(r, 1.5, 8), logUniform(r, 6, 30)
	case 2, 3:
		o.holes = new(newTextureMap(r, patterns()[r.IntN(len(patterns()))], logUniform(r, 5, 16), 1))
	}
}

// coverage is the fraction of the pixel at x and y that is inside, estimated from the signed distance to the edge.
func (o *outline) coverage(x, y float64) float32 {
	u, v := o.cos*x+o.sin*y, o.cos*y-o.sin*x
	u, v = u+o.ripples[0].at(v), v+o.ripples[1].at(u)
	inside := fastMin(o.long-math.Abs(u), o.short-math.Abs(v))
	if inside <= -0.5 {
		return 0
	}
	if o.round {
		a, b := u/o.long, v/o.short
		radius := math.Sqrt(a*a + b*b)
		steepness := math.Sqrt(a*a/(o.long*o.long) + b*b/(o.short*o.short))
		inside = fastMin(inside, (1-radius)*radius/steepness) // which skips the NaN at the centre
	}
	for _, cut := range o.cuts {
		inside = fastMin(inside, cut[2]-cut[0]*u-cut[1]*v)
	}
	switch {
	case inside <= -0.5:
	case o.rim > 0:
		inside = fastMin(inside, o.rim-inside)
	case o.bar > 0:
		inside = fastMin(inside, o.bar/2-math.Abs(math.Remainder(u, o.bar+o.gap)))
	case o.holes != nil:
		const steepness = 300
		_, brightness, _ := o.holes.at(u, v)
		inside = fastMin(inside, 2+steepness*float64(brightness))
	}
	return clamp(float32(inside + 0.5))
}

// fastMin is quicker than min, which has to handle NaN and the sign of 0.
func fastMin(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}
