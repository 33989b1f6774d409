package predict

import (
	"context"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/machine"
)

// tiled applies forward to overlapping windows, and blends the results with
// Gaussian weights, which favour each window's centre. A sample that fits one window is not blended.
func tiled(ctx context.Context, s data.Sample, settings config.Predict, forward func(data.Sample) (data.Sample, error)) (data.Sample, error) {
	space := s.Space()
	window, starts := make([]int, len(space)), make([][]int, len(space))
	for axis, side := range space {
		window[axis], starts[axis] = windows(side, settings)
	}
	if err := context.Cause(ctx); err != nil {
		return s, err
	}
	if slices.Equal(window, space) {
		return forward(s)
	}

	sums := data.Sample{ID: s.ID, Fields: map[string]data.Field{}}
	weights := make([][]float32, len(space))
	for _, corner := range combinations(starts) {
		if err := context.Cause(ctx); err != nil {
			return sums, err
		}
		outputs, err := forward(data.Crop(s, corner, window))
		if err != nil {
			return sums, err
		}
		for axis := range space {
			weights[axis] = shares(window[axis], starts[axis], corner[axis])
		}
		for name, f := range outputs.Fields {
			if sums.Fields[name].Values == nil {
				if sums.Fields[name], err = canvas(s, f); err != nil {
					return sums, err
				}
			}
			blend(sums.Fields[name].Values, sums.Fields[name].Shape, f.Values, corner, weights, 1)
		}
	}
	return sums, nil
}

// windows covers one axis, with at least the asked overlap. Starts are
// multiples of 32 where that is possible, so that pooling sees one grid in every window.
func windows(side int, settings config.Predict) (size int, starts []int) {
	if side <= settings.Tile {
		return side, []int{0}
	}
	const grid = 32
	stride := max(int(float64(settings.Tile)*(1-settings.Overlap)), 1)
	if stride > grid {
		stride -= stride % grid
	}
	for start := 0; start+settings.Tile < side; start += stride {
		starts = append(starts, start)
	}
	return settings.Tile, append(starts, side-settings.Tile)
}

// shares gives one window's part of the weight at each of its positions on an axis.
// The windows form a grid, so the product over the axes is its part of the whole.
func shares(size int, starts []int, start int) []float32 {
	gaussian := func(i int) float64 {
		if i < 0 || i >= size {
			return 0
		}
		z := (float64(i) - float64(size-1)/2) / (float64(size) / 8)
		return math.Exp(-z * z / 2)
	}
	parts := make([]float32, size)
	for i := range parts {
		total := 0.0
		for _, other := range starts {
			total += gaussian(start + i - other)
		}
		parts[i] = float32(gaussian(i) / total)
	}
	return parts
}

func combinations(choices [][]int) [][]int {
	all := [][]int{nil}
	for _, values := range choices {
		var longer [][]int
		for _, prefix := range all {
			for _, v := range values {
				longer = append(longer, append(slices.Clip(prefix), v))
			}
		}
		all = longer
	}
	return all
}

// canvas makes room for an output over the whole sample.
func canvas(s data.Sample, tile data.Field) (data.Field, error) {
	shape := append(s.Space(), tile.Channels())
	if need, limit := 4*int64(ir.Size(shape)), machine.Memory(); limit > 0 && need > limit/2 {
		return tile, fault.Input("%s needs %d MB for outputs of shape %v, more than half of this machine's memory: cut it into pieces", s.ID, need>>20, shape)
	}
	return data.Field{Kind: tile.Kind, Shape: shape, Values: make([]float32, ir.Size(shape))}, nil
}

// blend adds a weighted window to dst, one axis at a time.
func blend(dst []float32, shape []int, src []float32, corner []int, weights [][]float32, weight float32) {
	dstStep, srcStep := ir.Size(shape[1:]), len(src)/len(weights[0])
	for i, w := range weights[0] {
		to, from := dst[(corner[0]+i)*dstStep:], src[i*srcStep:][:srcStep]
		if len(corner) > 1 {
			blend(to, shape[1:], from, corner[1:], weights[1:], weight*w)
			continue
		}
		for c, v := range from {
			to[c] += weight * w * v
		}
	}
}
