package augment

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
)

// Recipe has the keys of every task that follows a published augmentation recipe, for images from 0 to 1.
type Recipe struct {
	// `standard` is the keys below. A task with a published recipe has its own name here, and takes only `flip` and
	// the keys that its page lists.
	Name string `key:"recipe"`
	// Whether a task's own recipe applies colour jitter.
	Jitter bool `key:"jitter"`
}

// Check refuses the recipe of another task.
func (r *Recipe) Check(c *config.Config, task string) error {
	if r.Name != task {
		return c.Errorf("augment.recipe", "must be %s for this task", task)
	}
	return nil
}

// Generated is the ID of a sample that was drawn for one use, at the size of a crop.
const Generated = "(generated)"

// ScaledCrop gives a crop of the sample as scaled in y and x, or enlarged more where it would
// be too small. It cuts first, so its cost does not grow with the sample.
func (a Augmenter) ScaledCrop(s data.Sample, scales ...float64) data.Sample {
	crop, space := a.settings.CropSpace(), s.Space()
	if s.ID == Generated {
		return s
	}
	box := make([]int, len(crop))
	for axis, side := range crop {
		box[axis] = min(max(int(math.Round(float64(side)/scales[axis])), 1), space[axis])
	}
	return data.Resize(data.Crop(s, a.cropOffset(s, box), box), crop)
}

// RandomFlip flips along those of y and x that augment.flip has, each with its own probability.
func (a Augmenter) RandomFlip(s data.Sample, chances ...float64) data.Sample {
	for axis, name := range []string{"y", "x"} {
		if slices.Contains(a.Flip, name) && a.Bernoulli(chances[axis]) {
			s = data.Flip(s, axis)
		}
	}
	return s
}
