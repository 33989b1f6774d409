package augment

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/colour"
)

// ColourJitter is torchvision's: it changes the brightness, contrast, saturation and hue of some images alike, in random order.
func (a Augmenter) ColourJitter(strength, turns float64, images ...data.Field) {
	low, high := 1-strength, 1+strength
	changes := []ColourOp{
		Brightness.Within(low, high), Contrast.Within(low, high), Saturation.Within(low, high), Hue.Within(-turns, turns),
	}
	for _, i := range a.Perm(len(changes)) {
		changes[i].Apply(a.Uniform(changes[i].Low, changes[i].High), images...)
	}
}

// A ColourOp is an adjustment whose factor is drawn from a range.
type ColourOp struct {
	kind      Adjustment
	Low, High float64
}

// An Adjustment is one of the ways in which colours change.
type Adjustment int

// The adjustments.
const (
	Brightness Adjustment = iota
	Contrast
	Gamma
	Saturation
	Hue
)

// Within gives the range of its factor.
func (k Adjustment) Within(low, high float64) ColourOp { return ColourOp{k, low, high} }

// Apply works in place, and clamps. Contrast is about the mean grey of all the images.
func (c ColourOp) Apply(factor float64, images ...data.Field) {
	gain, mean := float32(1), 0.0
	if c.kind == Brightness || c.kind == Contrast {
		gain = float32(factor)
	}
	if c.kind == Contrast {
		for _, f := range images {
			mean += colour.MeanGrey(f.Values, f.Channels()) / float64(len(images))
		}
	}
	for _, f := range images {
		switch {
		case c.kind == Gamma:
			colour.Gamma(f.Values, 0, 1, factor)
		case c.kind == Saturation && f.Channels() == 3:
			colour.ScaleSaturation(f.Values, factor)
		case c.kind == Hue && f.Channels() == 3:
			colour.ShiftHue(f.Values, factor)
		}
		for i, v := range f.Values {
			v = gain*v + (1-gain)*float32(mean)
			if v < 0 {
				v = 0
			} else if v > 1 {
				v = 1
			}
			f.Values[i] = v
		}
	}
}
