package tensor

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Kernel is a resampling filter: it weighs pixels by their distance, up to its radius.
type Kernel struct {
	Radius float64
	Weight func(distance float64) float64
	Inside bool // give no weight to what lies beyond the edges
}

// Linear is the triangle filter, which interpolates between two neighbours.
var Linear = Kernel{Radius: 1, Weight: func(d float64) float64 { return 1 - d }}

// Cubic is the bicubic filter of Pillow.
var Cubic = Kernel{Radius: 2, Inside: true, Weight: func(d float64) float64 {
	if d < 1 {
		return (1.5*d-2.5)*d*d + 1
	}
	return -0.5 * (d - 1) * (d - 2) * (d - 2)
}}

// SharpCubic is the bicubic filter of PyTorch and OpenCV.
var SharpCubic = Kernel{Radius: 2, Weight: func(d float64) float64 {
	if d < 1 {
		return (1.25*d-2.25)*d*d + 1
	}
	return -0.75 * (d - 1) * (d - 2) * (d - 2)
}}

// Gaussian blurs, with a standard deviation in pixels.
func Gaussian(sigma float64) Kernel {
	return Kernel{Radius: 3*sigma + 0.5, Weight: func(d float64) float64 { return math.Exp(-d * d / (2 * sigma * sigma)) }}
}

// Widened scales a kernel's support, which antialiases downsampling.
func (k Kernel) Widened(factor float64) Kernel {
	return Kernel{k.Radius * factor, func(d float64) float64 { return k.Weight(d / factor) }, k.Inside}
}

// Filter resamples one axis to a size, by weighing the values around each new pixel's centre.
// The edges are replicated, unless the kernel stays inside them.
func Filter(t Tensor, axis, size int, k Kernel) Tensor {
	old, run := t.Shape[axis], ir.Size(t.Shape[axis+1:])
	type tap struct {
		from   int
		weight float32
	}
	taps := make([][]tap, size)
	for i := range taps {
		centre := (float64(i)+0.5)*float64(old)/float64(size) - 0.5
		sum := float32(0)
		for j := math.Floor(centre-k.Radius) + 1; j < centre+k.Radius; j++ {
			if k.Inside && (j < 0 || int(j) >= old) {
				continue
			}
			weight := float32(k.Weight(math.Abs(j - centre)))
			taps[i] = append(taps[i], tap{min(max(int(j), 0), old-1) * run, weight})
			sum += weight
		}
		for j := range taps[i] {
			taps[i][j].weight /= sum
		}
	}
	out := Tensor{Shape: slices.Clone(t.Shape), Values: make([]float32, len(t.Values)/old*size)}
	out.Shape[axis] = size
	rest := out.Values
	for source := range slices.Chunk(t.Values, old*run) {
		for _, taps := range taps {
			dst := rest[:run]
			for _, tap := range taps {
				for i, v := range source[tap.from:][:len(dst)] {
					dst[i] += tap.weight * v
				}
			}
			rest = rest[run:]
		}
	}
	return out
}
