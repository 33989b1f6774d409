package data

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// outside is what each kind holds beyond the edge of its grid.
var outside = [...]float32{Image: 0, Labels: Ignore}

// Flip mirrors a sample along one spatial axis. It is its own inverse.
func Flip(s Sample, axis int) Sample {
	return s.each(func(f Field) Field {
		out, n, run := f.like(f.Shape), f.Shape[axis], ir.Size(f.Shape[axis+1:])
		for start := 0; start < len(f.Values); start += n * run {
			for i := range n {
				copy(out.Values[start+i*run:][:run], f.Values[start+(n-1-i)*run:])
			}
		}
		return out
	})
}

// Transpose swaps a sample's height and width. It is its own inverse.
func Transpose(s Sample) Sample {
	return s.each(func(f Field) Field {
		last := len(f.Shape) - 1
		height, width, channels := f.Shape[last-2], f.Shape[last-1], f.Shape[last]
		out := f.like(append(slices.Clone(f.Shape[:last-2]), width, height, channels))
		for start := 0; start < len(f.Values); start += height * width * channels {
			for y := range height {
				for x := range width {
					copy(out.Values[start+(x*height+y)*channels:][:channels], f.Values[start+(y*width+x)*channels:])
				}
			}
		}
		return out
	})
}

// Crop cuts out a box, which may reach beyond the sample. There, images are 0 and
// labels are [Ignore]. Cropping by the negated offset puts the pixels back.
func Crop(s Sample, offset, space []int) Sample {
	return s.each(func(f Field) Field {
		out := f.like(append(slices.Clone(space), f.Channels()))
		for i := range out.Values {
			out.Values[i] = outside[f.Kind]
		}
		copyBox(out.Values, out.Shape, f.Values, f.Shape, offset)
		return out
	})
}

// copyBox copies the part of src, from offset on, that overlaps dst.
func copyBox(dst []float32, dstShape []int, src []float32, srcShape, offset []int) {
	dstStep, srcStep := ir.Size(dstShape[1:]), ir.Size(srcShape[1:])
	begin, end := max(-offset[0], 0), min(dstShape[0], srcShape[0]-offset[0])
	if len(offset) == 1 && begin < end {
		copy(dst[begin*dstStep:end*dstStep], src[(begin+offset[0])*srcStep:])
		return
	}
	for i := begin; i < end; i++ {
		copyBox(dst[i*dstStep:], dstShape[1:], src[(i+offset[0])*srcStep:], srcShape[1:], offset[1:])
	}
}

func (s Sample) each(change func(Field) Field) Sample {
	out := Sample{ID: s.ID, Fields: make(map[string]Field, len(s.Fields))}
	for name, f := range s.Fields {
		out.Fields[name] = change(f)
	}
	return out
}

func (f Field) like(shape []int) Field { return Field{f.Kind, shape, make([]float32, ir.Size(shape))} }
