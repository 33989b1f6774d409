package data

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// Resize covers the same extent with another number of pixels, as with align_corners=False. Labels,
// weights and fields with unknown pixels take the nearest neighbour. The rest is interpolated linearly,
// and antialiased where it shrinks.
func Resize(s Sample, space []int) Sample {
	return resize(s, space, func(shrinking float64) tensor.Kernel { return tensor.Linear.Widened(max(shrinking, 1)) })
}

// ResizeCubic is [Resize] with the bicubic interpolation of PyTorch, without antialiasing.
func ResizeCubic(s Sample, space []int) Sample {
	return resize(s, space, func(float64) tensor.Kernel { return tensor.SharpCubic })
}

func resize(s Sample, space []int, kernel func(shrinking float64) tensor.Kernel) Sample {
	old := s.Space()
	if slices.Equal(old, space) {
		return s
	}
	var transforms []axisTransform
	for axis, size := range space {
		scale := float64(size) / float64(old[axis])
		transforms = append(transforms, alongAxis(axis, len(space), scale, (scale-1)/2))
	}
	out := s.mapFields(func(f Field) Field {
		t, useNearest := f.tensor(), f.useNearest()
		for axis, size := range space {
			switch {
			case size == t.Shape[axis]:
			case useNearest:
				t = nearest(t, axis, size)
			default:
				t = tensor.Filter(t, axis, size, kernel(float64(t.Shape[axis])/float64(size)))
			}
		}
		return Field{f.Kind, t.Shape, t.Values}
	}, transforms...)
	out.Spacing = slices.Clone(s.Spacing)
	for axis := range out.Spacing {
		out.Spacing[axis] *= float64(old[axis]) / float64(space[axis])
	}
	return out
}

func nearest(t tensor.Tensor, axis, size int) tensor.Tensor {
	old, run := t.Shape[axis], ir.Size(t.Shape[axis+1:])
	out := tensor.Tensor{Shape: slices.Clone(t.Shape), Values: make([]float32, 0, len(t.Values)/old*size)}
	out.Shape[axis] = size
	for source := range slices.Chunk(t.Values, old*run) {
		for i := range size {
			out.Values = append(out.Values, source[(2*i+1)*old/(2*size)*run:][:run]...)
		}
	}
	return out
}

// Warp is like grid_sample: it gives each pixel of a new grid what the sample has at some position. The
// positions are [new space..., axes], with pixel centres on whole numbers. It interpolates as [Resize]
// does, without antialiasing, and reaches beyond the sample as [Crop] does. It adjusts no values, so it
// does not suit disparity, flow, directions or cameras.
func Warp(s Sample, positions Field) Sample {
	return s.mapFields(func(f Field) Field {
		out := f.like(append(positions.Space(), f.Channels()))
		channels := f.Channels()
		rest, useNearest := out.Values, f.useNearest()
		var near neighbours
		for at := range slices.Chunk(positions.Values, positions.Channels()) {
			pixel := rest[:channels]
			rest = rest[channels:]
			if !near.find(f.Shape, at, useNearest) {
				f.fillOutside(pixel)
				continue
			}
			for i, weight := range near.weights[:near.count] {
				for c, v := range f.Values[near.pixels[i]*channels:][:channels] {
					pixel[c] += weight * v
				}
			}
		}
		return out
	})
}

// neighbours are the pixels that make up the value at a position.
type neighbours struct {
	count   int
	pixels  [8]int
	weights [8]float32
}

// find reports whether the position is within the grid.
func (n *neighbours) find(space []int, at []float32, useNearest bool) bool {
	n.count, n.pixels[0], n.weights[0] = 1, 0, 1
	for axis, x := range at {
		side := space[axis]
		if !(x >= -0.5 && x < float32(side)-0.5) {
			return false
		}
		x = min(max(x, 0), float32(side-1))
		if useNearest {
			x = float32(math.Floor(float64(x) + 0.5))
		}
		low, count := int(x), n.count
		share := x - float32(low)
		for i := range count {
			n.pixels[i] = n.pixels[i]*side + low
			if share > 0 {
				n.pixels[n.count], n.weights[n.count] = n.pixels[i]+1, n.weights[i]*share
				n.weights[i] -= n.weights[n.count]
				n.count++
			}
		}
	}
	return true
}
