package data

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Flip mirrors a sample along one spatial axis. Along the width, mirrored classes
// ([Sample.Twins]) change places. It is its own inverse.
func Flip(s Sample, axis int) Sample {
	return s.mapFields(func(f Field) Field {
		out := f.like(f.Shape)
		n := f.Shape[axis]
		run := ir.Size(f.Shape[axis+1:])
		for start := 0; start < len(f.Values); start += n * run {
			for i := range n {
				copy(out.Values[start+i*run:][:run], f.Values[start+(n-1-i)*run:])
			}
		}
		if axis == len(f.Shape)-2 && s.Twins != nil {
			out.swapMirroredClasses(s.Twins)
		}
		return out
	}, alongAxis(axis, len(s.Space()), -1, float64(s.Space()[axis]-1)))
}

func (f Field) swapMirroredClasses(mirrored []int) {
	switch f.Kind {
	case Labels:
		for i, class := range f.Values {
			if class >= 0 && int(class) < len(mirrored) {
				f.Values[i] = float32(mirrored[int(class)])
			}
		}
	case Scores:
		for pixel := range slices.Chunk(f.Values, f.Channels()) {
			for class, other := range mirrored {
				if class < other && other < len(pixel) {
					pixel[class], pixel[other] = pixel[other], pixel[class]
				}
			}
		}
	}
}

// Transpose swaps two spatial axes. It is its own inverse.
func Transpose(s Sample, a, b int) Sample {
	a, b = min(a, b), max(a, b)
	if a == b {
		return s
	}
	out := s.mapFields(func(f Field) Field {
		out := f.like(slices.Clone(f.Shape))
		out.Shape[a], out.Shape[b] = f.Shape[b], f.Shape[a]
		first := f.Shape[a]
		between := ir.Size(f.Shape[a+1 : b])
		second := f.Shape[b]
		run := ir.Size(f.Shape[b+1:])
		from := f.Values
		for start := 0; start < len(f.Values); start += first * between * second * run {
			for i := range first {
				for m := range between {
					for j := range second {
						from = from[copy(out.Values[start+((j*between+m)*first+i)*run:][:run], from):]
					}
				}
			}
		}
		return out
	}, axisTransform{swapped: a == len(s.Space())-2, scale: [2]float64{1, 1}})
	out.Spacing = slices.Clone(s.Spacing)
	if s.Spacing != nil {
		out.Spacing[a], out.Spacing[b] = s.Spacing[b], s.Spacing[a]
	}
	return out
}

// Crop cuts out a box, which may reach beyond the sample. There, values are [Kind.Unknown].
// Cropping by the negated offset puts the pixels back.
func Crop(s Sample, offset, space []int) Sample {
	var transforms []axisTransform
	for axis, at := range offset {
		transforms = append(transforms, alongAxis(axis, len(offset), 1, float64(-at)))
	}
	return s.mapFields(func(f Field) Field {
		out := f.like(append(slices.Clone(space), f.Channels()))
		out.fillOutside(out.Values)
		tensor.CopyBox(out.tensor(), f.tensor(), offset)
		return out
	}, transforms...)
}

func (f Field) fillOutside(values []float32) {
	if outside := f.Kind.Unknown(); outside != 0 {
		for i := range values {
			values[i] = outside
		}
	}
}

func (f Field) like(shape []int) Field { return Field{f.Kind, shape, make([]float32, ir.Size(shape))} }

func (f Field) tensor() tensor.Tensor { return tensor.Tensor{Shape: f.Shape, Values: f.Values} }
