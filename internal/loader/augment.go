package loader

import (
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
)

// Augmentation returns the transform that a config asks for: a crop, then flips.
func Augmentation(c *config.Config) data.Transform {
	return func(s data.Sample, r *rand.Rand) data.Sample {
		crop, last := slices.Clone(c.Data.Crop), len(c.Data.Crop)-1
		if c.Augment.Transpose && r.IntN(2) == 0 {
			crop[last], crop[last-1] = crop[last-1], crop[last]
			s = data.Transpose(randomCrop(s, crop, r))
		} else {
			s = randomCrop(s, crop, r)
		}
		for fromEnd, name := range []string{"x", "y"} {
			if slices.Contains(c.Augment.Flip, name) && r.IntN(2) == 0 {
				s = data.Flip(s, last-fromEnd)
			}
		}
		return s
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
