package loader

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset/colour"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// The functions here change a field in place.

// level is an image's usual value and deviation.
func (a augmenter) level() (centre, spread float64) {
	if a.settings.Normalize == "zscore" {
		return 0, 1
	}
	return 0.5, 0.25
}

func (a augmenter) recolour(f data.Field) {
	isRGB := f.Channels() == 3 && len(a.settings.Modalities) < 2
	if a.tries(a.Stain) && isRGB && a.settings.Normalize == "unit" {
		gains := [2]float64{1 + a.Stain*a.either(), 1 + a.Stain*a.either()}
		offsets := [2]float64{a.Stain * a.either() / 4, a.Stain * a.either() / 4}
		colour.JitterStains(f.Values, gains, offsets)
	}
	if a.tries(a.Saturation) && isRGB {
		colour.ScaleSaturation(f.Values, 1+a.Saturation*a.either())
	}
	if a.tries(a.Hue) && isRGB {
		colour.ShiftHue(f.Values, a.Hue*a.either())
	}
	if a.tries(a.Gamma) {
		colour.Gamma(f.Values, slices.Min(f.Values), slices.Max(f.Values), math.Pow(1+a.Gamma, a.either()))
	}
}

func (a augmenter) degrade(f data.Field, axes []int) {
	if a.tries(a.Blur) {
		t := tensor.Tensor{Shape: f.Shape, Values: f.Values}
		kernel := tensor.Gaussian(a.Blur * (0.25 + 0.75*a.Float64()))
		for _, axis := range axes {
			t = tensor.Filter(t, axis, t.Shape[axis], kernel)
		}
		copy(f.Values, t.Values)
	}
	_, spread := a.level()
	if a.tries(a.Noise) {
		deviation := spread * a.Noise * a.Float64()
		for i := range f.Values {
			f.Values[i] += float32(deviation * a.NormFloat64())
		}
	}
}

// relight scales an image about its usual level, and adds an offset and a slope along each axis.
func (a augmenter) relight(f data.Field) {
	centre, spread := a.level()
	gain := math.Pow(1+a.Contrast, a.either())
	offsets := []float32{float32(centre*(1-gain) + spread*a.Brightness*a.either())}
	for _, side := range f.Space() {
		slope := spread * a.Shading * a.either() * 2 / float64(side)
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
