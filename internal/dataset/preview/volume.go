package preview

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// OrthogonalSlices returns a volume's axial, coronal and sagittal slices through a voxel, in their true aspect ratio
// and with superior and anterior at the top. An image, or a stack of up to three, is returned slice by slice.
func OrthogonalSlices(s data.Sample, through []int) (planes []data.Sample) {
	space := s.Space()
	if len(space) == 2 {
		return []data.Sample{s}
	}
	s.Twins = nil
	if space[0] <= 3 {
		for i := range space[0] {
			planes = append(planes, slice(s, 0, i))
		}
		return planes
	}
	for axis, at := range through {
		plane := slice(s, axis, at)
		size := plane.Space()
		if s.Spacing != nil {
			const maxStretch = 16
			stretch := min(max(plane.Spacing[0]/plane.Spacing[1], 1.0/maxStretch), maxStretch)
			plane = data.Flip(data.Resize(plane, []int{max(int(float64(size[0])*stretch+0.5), 1), size[1]}), 0)
		}
		planes = append(planes, plane)
	}
	return planes
}

func slice(s data.Sample, axis, at int) data.Sample {
	offset := make([]int, 3)
	space := slices.Clone(s.Space())
	offset[axis], space[axis] = at, 1
	s = data.Crop(s, offset, space)
	for name, f := range s.Fields {
		f.Shape = slices.Delete(f.Shape, axis, axis+1)
		s.Fields[name] = f
	}
	if s.Spacing != nil {
		s.Spacing = slices.Delete(slices.Clone(s.Spacing), axis, axis+1)
	}
	return s
}

// MostLabelledSlices gives, along each axis, the slice with most labels above 0, or the middle one.
func MostLabelledSlices(labels data.Field) []int {
	space := labels.Space()
	counts, through := make([][]int, len(space)), make([]int, len(space))
	for axis, side := range space {
		counts[axis] = make([]int, side)
	}
	for i, at := range tensor.Positions(space) {
		if labels.Values[i] > 0 {
			for axis := range at {
				counts[axis][at[axis]]++
			}
		}
	}
	for axis, side := range space {
		through[axis] = slices.Index(counts[axis], slices.Max(counts[axis]))
		if counts[axis][through[axis]] == 0 {
			through[axis] = side / 2
		}
	}
	return through
}
