package loader

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
)

// Augmentation returns the transform that a config asks for: a crop, flips, then a
// change of lighting in the model's inputs.
func Augmentation(c *config.Config, inputs []string) data.Transform {
	return func(s data.Sample, r *rand.Rand) data.Sample {
		crop, last := slices.Clone(c.Data.Crop), len(c.Data.Crop)-1
		if c.Augment.Transpose && r.IntN(2) == 0 {
			crop[last], crop[last-1] = crop[last-1], crop[last]
			s = data.Transpose(randomCrop(s, crop, r), last-1, last)
		} else {
			s = randomCrop(s, crop, r)
		}
		for fromEnd, name := range []string{"x", "y"} {
			if slices.Contains(c.Augment.Flip, name) && r.IntN(2) == 0 {
				s = data.Flip(s, last-fromEnd)
			}
		}
		for _, name := range inputs {
			if f := s.Fields[name]; f.Kind == data.Image {
				relight(f, c, r) // the crop made it a copy
			}
		}
		return s
	}
}

// relight scales an image about its usual level, and adds an offset and a slope along each axis.
func relight(f data.Field, c *config.Config, r *rand.Rand) {
	centre, spread := 0.0, 1.0
	if c.Data.Normalize == "unit" {
		centre, spread = 0.5, 0.25
	}
	a, either := c.Augment, func() float64 { return 2*r.Float64() - 1 }
	gain := math.Pow(1+a.Contrast, either())
	offsets := []float32{float32(centre*(1-gain) + spread*a.Brightness*either())}
	for _, side := range f.Space() {
		slope := spread * a.Shading * either() * 2 / float64(side)
		longer := make([]float32, 0, len(offsets)*side)
		for _, offset := range offsets {
			for i := range side {
				longer = append(longer, offset+float32(slope*(float64(i)-float64(side-1)/2)))
			}
		}
		offsets = longer
	}
	channels := f.Channels()
	for pixel, offset := range offsets {
		for i := pixel * channels; i < (pixel+1)*channels; i++ {
			f.Values[i] = f.Values[i]*float32(gain) + offset
		}
	}
}

// randomCrop picks any box within the sample or, along an axis that is too short, around it.
func randomCrop(s data.Sample, crop []int, r *rand.Rand) data.Sample {
	offset := make([]int, len(crop))
	for axis, side := range s.Space() {
		spare := side - crop[axis]
		offset[axis] = min(spare, 0) + r.IntN(max(spare, -spare)+1)
	}
	return data.Crop(s, offset, crop)
}
