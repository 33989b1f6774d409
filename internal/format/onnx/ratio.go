package onnx

import (
	"math"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A ratio is a real number that depends on sizes: scale × top / bottom + offset.
type ratio struct {
	top, bottom   *size
	scale, offset float64
}

// explainReal finds a ratio that gives some values to the precision of float32, or nil.
func (f *formulas) explainReal(at []float32) *ratio {
	for _, sign := range []float32{1, -1} {
		if s := f.explainWhole(at, sign); s != nil {
			return &ratio{top: s, bottom: f.one, scale: float64(sign)}
		}
	}
	// Pixel grids bring sizes less one, as in 2 / (width - 1).
	for _, less := range []int{0, 1} {
		terms := []*size{f.one}
		for _, s := range f.free {
			terms = append(terms, s.plus(-less))
		}
		for _, bottom := range terms {
			for _, top := range terms {
				if r := (&ratio{top: top, bottom: bottom}); r.fit(at) {
					return r
				}
			}
		}
	}
	return nil
}

// explainWhole comes first because whole numbers may be compared, or be indices, and so must be exact.
func (f *formulas) explainWhole(at []float32, sign float32) *size {
	whole := make([]int, len(at))
	for i, v := range at {
		whole[i] = int(sign * v)
		if float32(whole[i]) != sign*v || math.Abs(float64(v)) > 1<<24 {
			return nil
		}
	}
	return f.explain(whole, nil)
}

// fit draws a line through the highest value and 0, or else the lowest, and reports whether all are on it.
func (r *ratio) fit(at []float32) bool {
	x := func(i int) float64 { return float64(r.top.at[i]) / float64(r.bottom.at[i]) }
	y := func(i int) float64 { return float64(at[i]) }
	low, high := 0, 0
	for i := range at {
		if x(i) < x(low) {
			low = i
		} else if x(i) > x(high) && tensor.Finite(x(i)) {
			high = i
		}
	}
	try := func(scale, offset float64) bool {
		const precision = 4e-7
		r.scale, r.offset = scale, offset
		for i := range at {
			got := scale*x(i) + offset
			if got != y(i) && !(math.Abs(got-y(i)) <= precision*(min(math.Abs(got), math.Abs(y(i)))+math.Abs(offset))) {
				return false
			}
		}
		return tensor.Finite(scale, offset)
	}
	slope := (y(high) - y(low)) / (x(high) - x(low))
	return try(y(high)/x(high), 0) || try(slope, y(low)-slope*x(low))
}
