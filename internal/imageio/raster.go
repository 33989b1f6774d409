package imageio

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/tensor"
)

// A Raster is an image's values as a model takes them.
type Raster struct {
	Shape  []int // height, width, channels
	Values []float32
	White  float32 // the value of full brightness; 1 for floats
}

// Image decodes intensities: without alpha, and with a palette's colours.
func (f File) Image() (*Raster, error) {
	a, r, err := f.raster()
	if err != nil {
		return nil, err
	}
	if !tensor.Finite(r.Values) {
		return nil, fault.Input("%s holds NaN or infinity: replace those values", f.Path)
	}
	for i := 0; a.inverted && i < len(r.Values); i++ {
		r.Values[i] = r.White - r.Values[i]
	}
	if a.palette != nil {
		colours := make([]float32, 0, 3*len(r.Values))
		for _, index := range r.Values {
			colours = append(colours, a.palette[min(int(index), len(a.palette)-1)][:]...)
		}
		r.Shape[2], r.Values = 3, colours
	}
	return r, nil
}

// Labels decodes one whole number per pixel: a grey value or a palette index.
func (f File) Labels() (*Raster, error) {
	a, r, err := f.raster()
	if err != nil {
		return nil, err
	}
	if a.lossy {
		return nil, fault.Input("%s is a JPEG, whose compression changes class numbers: save labels as PNG", f.Path)
	}
	values := make([]float32, 0, r.Shape[0]*r.Shape[1])
	for pixel := range slices.Chunk(r.Values, r.Shape[2]) {
		v := pixel[0]
		if !(v >= 0 && v < 1<<24) || v != float32(math.Floor(float64(v))) {
			return nil, fault.Input("%s has the value %v, but labels are whole numbers from 0", f.Path, v)
		}
		if slices.ContainsFunc(pixel, func(other float32) bool { return other != v }) {
			return nil, fault.Input("%s has colours, such as %v: save labels as grey or palette PNG, with one number per class", f.Path, pixel)
		}
		values = append(values, v)
	}
	r.Shape[2], r.Values = 1, values
	return r, nil
}

func (f File) raster() (*Array, *Raster, error) {
	a, err := f.Decode()
	if err != nil {
		return nil, nil, err
	}
	if len(a.Shape) > 3 {
		return nil, nil, fault.Input("%s is a volume of %d slices, and this version trains and predicts only on images", f.Path, a.Shape[0])
	}
	opaque := *a
	if opaque.Shape = slices.Clone(a.Shape); a.alpha {
		opaque.Shape[2]--
	}
	r := &Raster{Shape: opaque.Shape, Values: make([]float32, 0, opaque.Len()), White: float32(a.white)}
	opaque.Each(func(v float64) { r.Values = append(r.Values, float32(v)) })
	return a, r, nil
}
