// Package synth renders synthetic scenes whose disparity, flow and depth are known exactly.
//
// Images are [height, width, 3], from 0 to 1. Each result is a function of its
// random generator, and all that is built here is safe for concurrent use.
package synth

import (
	"math"
	"math/rand/v2"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

type colour [3]float32

func (c colour) lerp(other colour, fraction float32) colour {
	return colour{c[0] + fraction*(other[0]-c[0]), c[1] + fraction*(other[1]-c[1]), c[2] + fraction*(other[2]-c[2])}
}

// A texture tiles the plane by mirrored repeat. It has at least 2×2 texels.
type texture struct {
	width, height int
	texels        []uint32
	mean          colour
}

// Texels are blended by SWAR: in one 64-bit word, with a lane for each channel. To fit in 32 bits, a stored texel keeps
// its last lane between the other two.
const (
	laneBits   = 21
	fullWeight = 1 << (laneBits - 8)
)

func pack(red, green, blue uint32) uint32 { return red | green<<laneBits | blue<<(2*laneBits-32) }

func lanes(texel uint32) uint64 {
	return (uint64(texel) | uint64(texel)<<32) & (0xff | 0xff<<laneBits | 0xff<<(2*laneBits))
}

func newTexture(width, height int, at func(x, y int) colour) *texture {
	t := &texture{width: width, height: height, texels: make([]uint32, width*height)}
	var sum [3]float64
	for i := range t.texels {
		var levels [3]uint32
		for c, v := range at(i%width, i/width) {
			levels[c] = uint32(255*clamp(v) + 0.5)
			sum[c] += float64(levels[c])
		}
		t.texels[i] = pack(levels[0], levels[1], levels[2])
	}
	for c := range sum {
		t.mean[c] = float32(sum[c] / float64(255*len(t.texels)))
	}
	return t
}

// at samples bilinearly, and returns the channels as lanes. x and y are in periods of the mirrored repeat.
func (t *texture) at(x, y float64) uint64 {
	column, right := mirroredRepeat(x, t.width)
	row, down := mirroredRepeat(y, t.height)
	above := t.texels[row*t.width+column:][:2]
	below := t.texels[(row+1)*t.width+column:][:2]
	both := right * down / fullWeight
	return (fullWeight-right-down+both)*lanes(above[0]) + (right-both)*lanes(above[1]) +
		(down-both)*lanes(below[0]) + both*lanes(below[1])
}

// mirroredRepeat returns the texel at a coordinate, and the interpolation weight of the next texel.
func mirroredRepeat(periods float64, size int) (int, uint64) {
	phase := int64(int32(int64(periods * (1 << 32)))) // wraps around, to within half a period of 0
	place := uint64(phase^phase>>63) * uint64(size-1) / (1 << 31 / fullWeight)
	return int(place / fullWeight), place % fullWeight
}

func clamp(v float32) float32 {
	if v > 1 {
		return 1
	} else if v > 0 {
		return v
	}
	return 0
}

// Textures are what surfaces are textured with: photographs, if any are added, and built-in patterns.
// The zero value is ready to use.
type Textures struct{ photos []*texture }

// Add takes an image of 1 or 3 channels, and keeps 5 bytes a pixel. Add them all before rendering.
func (t *Textures) Add(picture []float32, height, width int) {
	const smallest = 16
	im := tensor.Tensor{Shape: []int{height, width, len(picture) / (height * width)}, Values: picture}
	// Surfaces only enlarge a texture, since shrinking would alias. So it has two mipmap levels.
	for sizes := 0; sizes < 2 && min(im.Shape[0], im.Shape[1]) >= smallest; sizes++ {
		if sizes > 0 {
			for axis := range 2 {
				im = tensor.Filter(im, axis, im.Shape[axis]/2, tensor.Linear.Widened(2))
			}
		}
		t.photos = append(t.photos, newTexture(im.Shape[1], im.Shape[0], func(x, y int) colour {
			pixel := im.Values[(y*im.Shape[1]+x)*im.Shape[2]:][:im.Shape[2]]
			if len(pixel) < 3 {
				return colour{pixel[0], pixel[0], pixel[0]}
			}
			return colour(pixel)
		}))
	}
}

func (t *Textures) pick(r *rand.Rand) *texture {
	if len(t.photos) > 0 && chance(r, 0.6) {
		return t.photos[r.IntN(len(t.photos))]
	}
	return patterns()[r.IntN(len(patterns()))]
}

// A textureMap lays a texture over a surface: rotated, enlarged, and with its channels permuted and scaled.
type textureMap struct {
	*texture
	place        [2][3]float64 // from the surface to periods of the texture
	channels     [3]int
	gain, offset colour
}

func newTextureMap(r *rand.Rand, t *texture, enlargement, contrast float64) textureMap {
	sin, cos := math.Sincos(randomAngle(r))
	stretch := 1 + math.Pow(r.Float64(), 3)
	sx := 1 / (enlargement * float64(2*t.width-2))
	sy := 1 / (stretch * enlargement * float64(2*t.height-2))
	c := textureMap{
		texture: t, channels: [3]int{0, 1, 2},
		place: [2][3]float64{{sx * cos, sx * sin, r.Float64()}, {-sy * sin, sy * cos, r.Float64()}},
	}
	if chance(r, 0.5) {
		c.channels = [3]int(r.Perm(3))
	}
	for i, from := range c.channels {
		gain := float32(contrast * uniform(r, 0.8, 1.2))
		c.gain[i], c.offset[i] = gain/(255*fullWeight), -gain*t.mean[from]
	}
	return c
}

// at is the texture's colour minus its mean.
func (c *textureMap) at(u, v float64) (red, green, blue float32) {
	blend := c.texture.at(c.place[0][0]*u+c.place[0][1]*v+c.place[0][2], c.place[1][0]*u+c.place[1][1]*v+c.place[1][2])
	channel := func(i int) float32 {
		return c.gain[i]*float32(int32(blend>>(c.channels[i]*laneBits&63)%(1<<laneBits))) + c.offset[i]
	}
	return channel(0), channel(1), channel(2)
}

// A material is the colour of each point of a surface.
type material struct {
	base colour
	maps []textureMap
}

// material multiplies its textures' contrast by the given one.
func (t *Textures) material(r *rand.Rand, contrast float64) material {
	main := newTextureMap(r, t.pick(r), 1+2.5*math.Pow(r.Float64(), 3), contrast)
	m := material{randomColour(r), []textureMap{main}}
	if chance(r, 0.5) {
		m.base = colour{main.mean[main.channels[0]], main.mean[main.channels[1]], main.mean[main.channels[2]]}
	}
	if chance(r, 0.4) { // stains or shadows
		m.maps = append(m.maps, newTextureMap(r, t.pick(r), logUniform(r, 1, 12), contrast*uniform(r, 0.2, 0.7)))
	}
	return m
}

// at does not return a colour, since arrays are passed through memory.
func (m *material) at(u, v float64, light float32) (red, green, blue float32) {
	red, green, blue = m.base[0], m.base[1], m.base[2]
	for i := range m.maps {
		r, g, b := m.maps[i].at(u, v)
		red, green, blue = red+r, green+g, blue+b
	}
	return light * red, light * green, light * blue
}
