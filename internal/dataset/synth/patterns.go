package synth

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
)

const patternSide = 256

// patterns are the procedural textures. They are made once, and texture maps give them their variety.
var patterns = sync.OnceValue(func() (all []*texture) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, draw := range slices.Repeat([]func(*rand.Rand) *texture{
		deadLeaves, deadLeaves, deadLeaves, clouds, clouds, marble, weave, scribbles,
	}, 6) {
		all = append(all, draw(r))
	}
	return all
})

// fractalNoise is fractal value noise, with a standard deviation of about 1. At a roughness of 1 all octaves are as strong.
func fractalNoise(r *rand.Rand, roughness float64) []float32 {
	values, power := []float32{0}, 0.0
	for side := 2; side <= patternSide; side *= 2 {
		strength := math.Pow(roughness, math.Log2(float64(side)))
		finer := make([]float32, side*side)
		half := side / 2
		beside := func(i int) int { return min(max(i/2+2*(i%2)-1, 0), half-1) }
		for y := range side {
			near, far := values[y/2*half:], values[beside(y)*half:]
			for x := range side {
				finer[y*side+x] = (9*near[x/2]+3*near[beside(x)]+3*far[x/2]+far[beside(x)])/16 + float32(symmetric(r, 2.5*strength))
			}
		}
		values, power = finer, power+strength*strength
	}
	for i := range values {
		values[i] /= float32(math.Sqrt(power))
	}
	return values
}

// grainy makes a texture of an image, with some fine noise.
func grainy(r *rand.Rand, at func(i int) colour) *texture {
	grain := fractalNoise(r, uniform(r, 0.8, 1.1))
	strength := float32(logUniform(r, 0.005, 0.06))
	return newTexture(patternSide, patternSide, func(x, y int) colour {
		c := at(y*patternSide + x)
		g := strength * grain[y*patternSide+x]
		return colour{c[0] + g, c[1] + g, c[2] + g}
	})
}

func clouds(r *rand.Rand) *texture {
	light, hue := fractalNoise(r, uniform(r, 0.65, 1.1)), fractalNoise(r, 0.7)
	one, other := contrastingColours(r)
	return grainy(r, func(i int) colour { return one.lerp(other, clamp(0.5+0.3*hue[i])).lerp(colour{}, 0.35*light[i]) })
}

func marble(r *rand.Rand) *texture {
	height := fractalNoise(r, uniform(r, 0.5, 0.75))
	bands := uniform(r, 0.3, 1.5)
	sharpness := logUniform(r, 0.5, 4)
	one, other := contrastingColours(r)
	return grainy(r, func(i int) colour {
		return one.lerp(other, clamp(float32(0.5+sharpness*wave(bands*float64(height[i])))))
	})
}

// weave is stripes, checks or tiles: repetitive texture, which makes matching ambiguous.
func weave(r *rand.Rand) *texture {
	warp, bend := fractalNoise(r, 0.5), uniform(r, 0, 3)
	across := logUniform(r, 6, 40)
	down := logUniform(r, 6, 40)
	joint := uniform(r, 0, 0.9)
	crossed := chance(r, 0.6)
	one, other := contrastingColours(r)
	line := func(at, period float64) float32 { return clamp(float32(0.5 + (wave(at/period)-joint)*period/8)) }
	return grainy(r, func(i int) colour {
		fraction := line(float64(i%patternSide)+bend*float64(warp[i]), across)
		if crossed {
			fraction = max(fraction, line(float64(i/patternSide), down))
		}
		return one.lerp(other, fraction)
	})
}

// deadLeaves is the dead leaves model, whose edges and scales are like those in photographs.
func deadLeaves(r *rand.Rand) *texture {
	const biggest = 50.0
	smallest := logUniform(r, 1.5, 6)
	palette := []colour{randomColour(r), randomColour(r), randomColour(r), randomColour(r), randomColour(r)}
	canvas := slices.Repeat(palette[:1], patternSide*patternSide)
	for covered := 0.0; covered < 1.5*patternSide*patternSide; {
		radius := 1 / math.Sqrt(uniform(r, 1/(biggest*biggest), 1/(smallest*smallest))) // each scale covers as much
		long, short := radius, radius*uniform(r, 0.3, 1)
		stamp(r, canvas, newOutline(r, long, short), palette[r.IntN(len(palette))].lerp(randomColour(r), 0.4))
		covered += 3 * long * short
	}
	return grainy(r, func(i int) colour { return canvas[i] })
}

// scribbles is like print, twigs or wires.
func scribbles(r *rand.Rand) *texture {
	paper, ink := contrastingColours(r)
	canvas := slices.Repeat([]colour{paper}, patternSide*patternSide)
	length := logUniform(r, 3, 20)
	for range int(uniform(r, 1500, 6000) / length) {
		stamp(r, canvas, newOutline(r, length*uniform(r, 0.5, 1.5), uniform(r, 0.5, 1.5)), ink.lerp(randomColour(r), 0.4))
	}
	return grainy(r, func(i int) colour { return canvas[i] })
}

func stamp(r *rand.Rand, canvas []colour, o *outline, c colour) {
	cx, cy := uniform(r, 0, patternSide), uniform(r, 0, patternSide)
	left, right := span(cx, o.halfSize[0], patternSide)
	top, bottom := span(cy, o.halfSize[1], patternSide)
	for y := top; y < bottom; y++ {
		for x := left; x < right; x++ {
			canvas[y*patternSide+x] = canvas[y*patternSide+x].lerp(c, o.coverage(float64(x)-cx, float64(y)-cy))
		}
	}
}

// span is the pixels of an axis that lie within halfSize of a centre.
func span(centre, halfSize float64, size int) (begin, end int) {
	return max(int(math.Ceil(centre-halfSize)), 0), min(int(math.Floor(centre+halfSize))+1, size)
}
