package loader

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/colour"
)

// jitter changes some images alike, in random order.
func (a augmenter) jitter(strength, turns float64, images ...data.Field) {
	if !a.Jitter {
		return
	}
	low, high := 1-strength, 1+strength
	changes := []change{
		brightness.within(low, high), contrast.within(low, high), saturation.within(low, high), hue.within(-turns, turns),
	}
	for _, i := range a.Perm(len(changes)) {
		changes[i].apply(a.between(changes[i].low, changes[i].high), images...)
	}
}

// A change of colour has a factor that is drawn from a range.
type change struct {
	kind      changeKind
	low, high float64
}

type changeKind int

const (
	brightness changeKind = iota
	contrast
	gamma
	saturation
	hue
)

func (k changeKind) within(low, high float64) change { return change{k, low, high} }

// apply works in place, and clamps. Contrast is about the mean grey of all the images.
func (c change) apply(factor float64, images ...data.Field) {
	gain, mean := float32(1), 0.0
	if c.kind == brightness || c.kind == contrast {
		gain = float32(factor)
	}
	if c.kind == contrast {
		for _, f := range images {
			mean += colour.MeanGrey(f.Values, f.Channels()) / float64(len(images))
		}
	}
	for _, f := range images {
		switch {
		case c.kind == gamma:
			colour.Gamma(f.Values, 0, 1, factor)
		case c.kind == saturation && f.Channels() == 3:
			colour.ScaleSaturation(f.Values, factor)
		case c.kind == hue && f.Channels() == 3:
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
