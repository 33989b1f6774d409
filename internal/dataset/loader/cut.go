package loader

import (
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// cut picks a box, and may turn, scale, shear and bend it within some axes.
func (a augmenter) cut(s data.Sample, box, axes []int) data.Sample {
	offset := a.place(s, box)
	matrix := a.affine(s.Spacing, axes)
	bends := a.tries(a.Elastic)
	if matrix == identity && !bends {
		return data.Crop(s, offset, box)
	}
	n := len(box)
	positions := data.Field{Shape: append(slices.Clone(box), n), Values: make([]float32, ir.Size(box)*n)}
	if bends {
		positions.Values = a.bend(box, axes)
	}
	for pixel, at := range tensor.Positions(box) {
		for i := range n {
			x := float64(offset[i]) + float64(box[i]-1)/2
			for j, side := range box {
				x += matrix[i][j] * (float64(at[j]) - float64(side-1)/2)
			}
			positions.Values[pixel*n+i] += float32(x)
		}
	}
	return data.Warp(s, positions)
}

// place picks any box within the sample or, along an axis that is too short, around it.
// Some boxes are made to have a foreground pixel in their middle half.
func (a augmenter) place(s data.Sample, box []int) []int {
	var wanted []int
	if a.Foreground > 0 && a.Float64() < a.Foreground {
		wanted = a.findForeground(s)
	}
	offset := make([]int, len(box))
	for axis, side := range s.Space() {
		low := min(side-box[axis], 0)
		high := max(side-box[axis], 0)
		offset[axis] = low + a.IntN(high-low+1)
		if wanted != nil && high > 0 {
			offset[axis] = min(max(wanted[axis]-box[axis]/4-a.IntN((box[axis]+1)/2), low), high)
		}
	}
	return offset
}

// findForeground probes pixels at random, and picks evenly among the classes from 1 that it meets.
// That costs the same in any size of sample. It gives nil if it meets none.
func (a augmenter) findForeground(s data.Sample) []int {
	const rounds, probes = 128, 1024
	for _, name := range slices.Sorted(maps.Keys(s.Fields)) {
		f := s.Fields[name]
		if f.Kind != data.Labels {
			continue
		}
		found := map[float32]int{} // a pixel of each class
		for i := range min(rounds*probes, 4*len(f.Values)) {
			if i%probes == 0 && len(found) > 0 {
				break
			}
			if pixel := a.IntN(len(f.Values)); f.Values[pixel] > 0 {
				found[f.Values[pixel]] = pixel
			}
		}
		if classes := slices.Sorted(maps.Keys(found)); classes != nil {
			return tensor.Position(f.Space(), found[classes[a.IntN(len(classes))]])
		}
	}
	return nil
}

var identity = [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}

// affine maps steps in the box to steps in the sample. It turns in millimetres, and only
// between axes of like spacing: thick slices would smear.
func (a augmenter) affine(spacing []float64, axes []int) [3][3]float64 {
	const alike = 3
	m := identity
	turns := a.tries(a.Rotate)
	shears := a.tries(a.Shear)
	zoom := 1.0
	if a.tries(a.Scale) {
		zoom = math.Pow(1+a.Scale, a.either())
	}
	for n, i := range axes {
		for _, j := range axes[:n] {
			ratio, angle, shear := 1.0, 0.0, 0.0
			if spacing != nil {
				ratio = spacing[j] / spacing[i]
			}
			if turns && max(ratio, 1/ratio) < alike {
				angle = a.Rotate * a.either() * math.Pi / 180
			}
			if shears && max(ratio, 1/ratio) < alike {
				shear = a.Shear * a.either()
			}
			sin, cos := math.Sincos(angle)
			for k := range m {
				m[i][k], m[j][k] = cos*m[i][k]+(shear-sin)*ratio*m[j][k], sin/ratio*m[i][k]+cos*m[j][k]
			}
		}
	}
	for _, i := range axes {
		for k := range m {
			m[i][k] *= zoom
		}
	}
	return m
}

// bend gives [box..., axes] of smooth shifts. Its knots are far enough apart that it does not fold.
func (a augmenter) bend(box, axes []int) []float32 {
	knots := tensor.Tensor{Shape: append(slices.Clone(box), len(box))}
	for axis, side := range box {
		knots.Shape[axis] = min(int(float64(side)/(6*a.Elastic))+1, side)
	}
	knots.Values = make([]float32, ir.Size(knots.Shape))
	for shifts := range slices.Chunk(knots.Values, len(box)) {
		for _, axis := range axes {
			shifts[axis] = float32(a.Elastic * a.either())
		}
	}
	for axis, side := range box {
		knots = tensor.Filter(knots, axis, side, tensor.Gaussian(0.5))
	}
	return knots.Values
}
