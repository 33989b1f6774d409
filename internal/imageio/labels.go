package imageio

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Coloured is added to 0xRRGGBB to make the value of a label that is a colour.
const Coloured = 1 << 24

// Labels gives each pixel one whole number: its grey value, its palette index, or
// [Coloured] and its colour. With byColour, a palette's colours count and its indices do not.
func (a *Array) Labels(byColour bool) ([]int32, error) {
	if a.lossy {
		return nil, errors.New("is a JPEG, whose compression changes class numbers: save labels as PNG")
	}
	labels := make([]int32, 0, ir.Size(a.Space()))
	for _, slab := range a.Slabs() {
		r := slab.Raster()
		if byColour && a.palette != nil {
			r = slab.Intensities()
		}
		for pixel := range slices.Chunk(r.Values, r.Shape[len(r.Shape)-1]) {
			v := pixel[0]
			if whole := float32(math.Round(float64(v))); v != whole && math.Abs(float64(v-whole)) < 1e-3 {
				v, pixel[0] = whole, whole // a scan's slope leaves rounding errors
			}
			switch grey := len(pixel) == 1 || slices.Min(pixel) == slices.Max(pixel); {
			case !(v >= 0 && v < Coloured) || v != float32(int32(v)):
				return nil, fmt.Errorf("has the value %v, but labels are whole numbers from 0: resample labels by nearest neighbour", v)
			case grey:
				labels = append(labels, int32(v))
			case len(pixel) == 3 && slices.Min(pixel) >= 0 && a.Type.Kind != 'f' && (slices.Max(pixel) <= 255 || a.white == 65535):
				labels = append(labels, a.colour(pixel))
			default:
				return nil, fmt.Errorf("has %d channels that differ, such as %v: save one class number or one colour for each pixel", len(pixel), pixel)
			}
		}
	}
	return labels, nil
}

func (a *Array) colour(rgb []float32) int32 {
	value := int32(1)
	for _, v := range rgb {
		if a.white == 65535 {
			v = v/257 + 0.5
		}
		value = value<<8 | int32(v)
	}
	return value
}
