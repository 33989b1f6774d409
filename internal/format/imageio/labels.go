package imageio

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Coloured is added to 0xRRGGBB to make the value of a label that is a colour.
const Coloured = 1 << 24

// Void is the label of a pixel that a file marks with a negative number.
const Void = -2

// Labels gives each pixel one whole number: its grey value, its palette index, or
// [Coloured] and its colour. Any negative number gives [Void]. With byColour, a palette's colours count and its indices do not.
func (a *Array) Labels(byColour bool) ([]int32, error) {
	if a.lossy {
		return nil, errors.New("is a JPEG, whose compression changes class numbers: save labels as PNG")
	}
	if mask := a.alphaMask(); mask != nil {
		return mask.Labels(false)
	}
	labels := make([]int32, 0, ir.Size(a.Space()))
	for _, slab := range a.slabs() {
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
			case v < 0 && v == float32(int32(v)) && grey:
				labels = append(labels, Void)
			case !(v >= 0 && v < Coloured) || v != float32(int32(v)):
				return nil, fmt.Errorf("has the value %v, but labels are whole numbers from 0: "+
					"resample labels by nearest neighbour", v)
			case grey:
				labels = append(labels, int32(v))
			case len(pixel) == 3 && slices.Min(pixel) >= 0 && a.Type.Kind != 'f' &&
				(slices.Max(pixel) <= 255 || a.white == 65535):
				labels = append(labels, a.colour(pixel))
			default:
				return nil, fmt.Errorf("has %d channels that differ, such as %v: "+
					"save one class number or one colour for each pixel", len(pixel), pixel)
			}
		}
	}
	return labels, nil
}

// alphaMask is the alpha channel if that varies and the colour does not, or else nil.
func (a *Array) alphaMask() *Array {
	if !a.alpha {
		return nil
	}
	isFlat := func(a *Array) bool {
		first := a.Crop(nil, slices.Repeat([]int{1}, len(a.Shape)-1)).Raster().Values
		return !slices.ContainsFunc(a.slabs(), func(slab *Array) bool {
			values := slab.Raster().Values
			return !slices.Equal(values[:len(first)], first) ||
				!slices.Equal(values[len(first):], values[:len(values)-len(first)])
		})
	}
	mask, last := *a, len(a.Shape)-1
	mask.Shape, mask.alpha, mask.start = append(a.Space(), 1), false, a.start+(a.Shape[last]-1)*a.strides[last]
	if !isFlat(a) || isFlat(&mask) {
		return nil
	}
	return &mask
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

// WriteLabels saves classes of [space...], each as its value. Colours need a PNG or TIFF
// file, so elsewhere they are written as class numbers.
func (o Origin) WriteLabels(stem string, classes []float32, values []int32) error {
	coloured := slices.Max(values) >= Coloured
	extension := o.Extension()
	if coloured && extension != ".png" && extension != ".tif" {
		return o.Write(stem, &Raster{append(o.Array.Space(), 1), classes}, true)
	}
	pixels := make([][]float32, len(values))
	for class, v := range values {
		pixels[class] = []float32{float32(v)}
		if v >= Coloured {
			pixels[class] = []float32{float32(v >> 16 & 255), float32(v >> 8 & 255), float32(v & 255)}
		} else if coloured {
			pixels[class] = slices.Repeat(pixels[class], 3)
		}
	}
	space := o.Array.Space()
	if extension == ".png" && (coloured || slices.Max(values) <= 255) {
		return WritePNG(stem+extension, paint(image.Rect(0, 0, space[1], space[0]), classes, pixels))
	}
	r := &Raster{append(o.Array.Space(), len(pixels[0])), make([]float32, 0, len(classes)*len(pixels[0]))}
	for _, class := range classes {
		r.Values = append(r.Values, pixels[int(class)]...)
	}
	return o.Write(stem, r, true)
}

// paint goes straight to bytes, since a label image can be very large.
func paint(bounds image.Rectangle, classes []float32, pixels [][]float32) image.Image {
	if len(pixels[0]) == 1 {
		im := image.NewGray(bounds)
		for i, class := range classes {
			im.Pix[i] = byte(pixels[int(class)][0])
		}
		return im
	}
	im := image.NewRGBA(bounds)
	for i, class := range classes {
		rgb := pixels[int(class)]
		copy(im.Pix[4*i:], []byte{byte(rgb[0]), byte(rgb[1]), byte(rgb[2]), 255})
	}
	return im
}
