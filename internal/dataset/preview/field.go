package preview

import (
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A view maps the pixels of a panel to those of a field, at a size that suits a screen.
type view struct {
	data.Field
	height, width int // of the field
	scale         float64
}

// The usual limits on the longer side of a panel.
const smallestPanel, largestPanel = 192, 768

func newView(f data.Field) view { return viewWithin(f, smallestPanel, largestPanel) }

func viewWithin(f data.Field, smallest, largest int) view {
	v := view{Field: f, height: f.Shape[len(f.Shape)-3], width: f.Shape[len(f.Shape)-2]}
	side := float64(max(v.height, v.width))
	v.scale = min(math.Ceil(float64(smallest)/side), float64(largest)/side)
	return v
}

func (v view) bounds() image.Rectangle {
	return image.Rect(0, 0, max(int(float64(v.width)*v.scale), 1), max(int(float64(v.height)*v.scale), 1))
}

// at returns the channels under a pixel of the panel.
func (v view) at(x, y int) []float32 {
	row := min(int(float64(y)/v.scale), v.height-1)
	col := min(int(float64(x)/v.scale), v.width-1)
	return v.Values[(row*v.width+col)*v.Channels():][:v.Channels()]
}

// Photo shows an image with contrast stretching, so that a dim one can be seen. Three channels are colour.
func Photo(f data.Field) *image.RGBA { return PhotoWithin(f, smallestPanel, largestPanel) }

// Levels gives the values that a [Photo] shows as black and as white.
func Levels(f data.Field) (low, high float32) {
	const samples, clipped = 8192, 0.002
	var values []float32
	shown := 1
	if f.Channels() == 3 {
		shown = 3
	}
	for i := 0; i < len(f.Values); i += f.Channels() * (len(f.Values)/f.Channels()/samples | 1) {
		if pixel := f.Values[i:][:shown]; tensor.Finite(pixel...) {
			values = append(values, pixel...)
		}
	}
	if len(values) == 0 {
		values = []float32{0}
	}
	slices.Sort(values)
	margin := int(clipped * float64(len(values)))
	return values[margin], values[len(values)-1-margin]
}

// PhotoWithin is a [Photo] whose longer side is enlarged by a whole factor to at least one size, or reduced to another.
func PhotoWithin(f data.Field, smallest, largest int) *image.RGBA {
	low, high := Levels(f)
	gain := 255 / max(high-low, 1e-12)
	level := func(v float32) uint8 {
		if v > low {
			return uint8(min((v-low)*gain, 255))
		}
		return 0
	}

	v := viewWithin(f, smallest, largest)
	im := image.NewRGBA(v.bounds())
	for y := range im.Rect.Dy() {
		for x := range im.Rect.Dx() {
			pixel := v.at(x, y)
			grey := level(pixel[0])
			if len(pixel) == 3 {
				im.SetRGBA(x, y, color.RGBA{grey, level(pixel[1]), level(pixel[2]), 255})
			} else {
				im.SetRGBA(x, y, color.RGBA{grey, grey, grey, 255})
			}
		}
	}
	return im
}

// Overlay tints a [Photo] by class and outlines the regions. Class 0 stays clear,
// and ignored pixels are hatched.
func Overlay(photo *image.RGBA, labels data.Field) *image.RGBA {
	v := newView(labels)
	im := image.NewRGBA(photo.Rect)
	last := im.Rect.Max.Sub(image.Pt(1, 1))
	for y := range im.Rect.Dy() {
		for x := range im.Rect.Dx() {
			c, class := photo.RGBAAt(x, y), v.at(x, y)[0]
			edge := class != v.at(max(x-1, 0), y)[0] || class != v.at(min(x+1, last.X), y)[0] ||
				class != v.at(x, max(y-1, 0))[0] || class != v.at(x, min(y+1, last.Y))[0]
			switch {
			case class == data.Ignore && (x+y)%6 < 2:
				c = mix(c, foreground, 0.7)
			case class <= 0:
			case edge:
				c = ClassColour(int(class))
			default:
				c = mix(c, ClassColour(int(class)), 0.4)
			}
			im.SetRGBA(x, y, c)
		}
	}
	return im
}

func mix(a, b color.RGBA, fraction float64) color.RGBA {
	blend := func(a, b uint8) uint8 { return uint8(float64(a) + fraction*(float64(b)-float64(a))) }
	return color.RGBA{blend(a.R, b.R), blend(a.G, b.G), blend(a.B, b.B), 255}
}
