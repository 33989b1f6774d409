package synth

import (
	"math"
	"math/rand/v2"
)

func chance(r *rand.Rand, p float64) bool { return r.Float64() < p }

func uniform(r *rand.Rand, low, high float64) float64 { return low + (high-low)*r.Float64() }

func logUniform(r *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, r.Float64())
}

func symmetric(r *rand.Rand, largest float64) float64 { return uniform(r, -largest, largest) }

// randomAngle is often nearly level or upright, as in things that people make.
func randomAngle(r *rand.Rand) float64 {
	if chance(r, 0.4) {
		return float64(r.IntN(4))*math.Pi/2 + symmetric(r, 0.08)
	}
	return symmetric(r, math.Pi)
}

// randomColour is more often dull than vivid.
func randomColour(r *rand.Rand) (c colour) {
	grey := uniform(r, 0.1, 0.85)
	vividness := r.Float64() * r.Float64()
	for i := range c {
		c[i] = float32(grey + vividness*(r.Float64()-grey))
	}
	return c
}

// contrastingColours differ enough to show a pattern.
func contrastingColours(r *rand.Rand) (one, other colour) {
	for math.Abs(float64(one[1]-other[1])) < 0.2 {
		one, other = randomColour(r), randomColour(r)
	}
	return one, other
}

// wave approximates a sine of period 1 by parabolas, which is cheaper. Its steepest slope is 8.
func wave(t float64) float64 {
	t = float64(int32(int64(t*(1<<32)))) / (1 << 32) // wraps around, to within a half of 0
	return 8 * t * (1 - 2*math.Abs(t))
}
