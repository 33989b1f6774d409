package ir

import (
	"math"
	"slices"
)

// An Interpolation is a mode of [Resize].
type Interpolation int

// The interpolations.
const (
	Nearest       Interpolation = iota // in whole numbers
	Linear                             // align_corners=False
	LinearAligned                      // align_corners=True
	NearestExact
	Cubic
	CubicAligned
	Area // adaptive average pooling
	LinearAntialiased
	CubicAntialiased
	NearestFloat // PyTorch's, in float32
)

// Selects reports whether each result is one of the input's values.
func (mode Interpolation) Selects() bool {
	return mode == Nearest || mode == NearestExact || mode == NearestFloat
}

// ResizeShapes returns the shapes before and after resizing, for a Resize or its gradient.
func ResizeShapes(n *Node) (in, out []int) {
	if n.Op == ResizeGrad {
		return n.Shape, n.Inputs[0].Shape
	}
	return n.Inputs[0].Shape, n.Shape
}

// Resizes reports whether a Resize or its gradient changes anything along a spatial axis.
// As in PyTorch, only bicubic resizing heeds a factor that leaves the size as it was.
func Resizes(n *Node, axis int) bool {
	return n.Shape[axis] != n.Inputs[0].Shape[axis] || n.Interpolation == Cubic && n.Factors != nil && n.Factors[axis-1] != 1
}

// ResizeWeights defines Resize along a spatial axis: position i is a weighted sum of the input's, from first on.
func ResizeWeights(n *Node, axis, i int) (first int, weights []float64) {
	if !Resizes(n, axis) {
		return i, []float64{1}
	}
	before, after := ResizeShapes(n)
	in, out := before[axis], after[axis]
	step := float64(in) / float64(out)
	if n.Factors != nil {
		step = 1 / n.Factors[axis-1]
	}
	centre := (float64(i)+0.5)*step - 0.5
	switch n.Interpolation {
	case Nearest:
		return i * in / out, []float64{1}
	case NearestFloat:
		return min(int(float32(i)*float32(step)), in-1), []float64{1}
	case NearestExact:
		return min(int((float32(i)+0.5)*float32(step)), in-1), []float64{1}
	case Linear:
		if n.Factors != nil {
			return replicated(centre, in, 1, triangle)
		}
		return between(min(max((2*i+1)*in-out, 0), 2*out*(in-1)), 2*out)
	case LinearAligned:
		return between(i*(in-1), max(out-1, 1))
	case Cubic:
		return replicated(centre, in, 2, keys(-0.75))
	case CubicAligned:
		return replicated(float64(i*(in-1))/float64(max(out-1, 1)), in, 2, keys(-0.75))
	case LinearAntialiased:
		return antialiased(centre, in, 1, max(step, 1), triangle)
	case CubicAntialiased:
		return antialiased(centre, in, 2, max(step, 1), keys(-0.5))
	}
	first, end := AdaptiveWindow(i, in, out)
	return first, slices.Repeat([]float64{1 / float64(end-first)}, end-first)
}

// AdaptiveWindow is the range that adaptive pooling reads for position i, along an axis that goes from size in to size out.
func AdaptiveWindow(i, in, out int) (begin, end int) { return i * in / out, ((i+1)*in + out - 1) / out }

// between interpolates linearly at a position that is a ratio of whole numbers.
func between(top, bottom int) (first int, weights []float64) {
	if top%bottom == 0 {
		return top / bottom, []float64{1}
	}
	fraction := float64(top%bottom) / float64(bottom)
	return top / bottom, []float64{1 - fraction, fraction}
}

func triangle(distance float64) float64 { return 1 - distance }

// keys is the cubic convolution kernel of Keys (1981), for distances up to 2.
func keys(a float64) func(distance float64) float64 {
	return func(d float64) float64 {
		if d < 1 {
			return ((a+2)*d-(a+3))*d*d + 1
		}
		return a * (d - 1) * (d - 2) * (d - 2)
	}
}

// replicated centres a kernel on an axis whose end pixels repeat for ever.
func replicated(centre float64, size, radius int, kernel func(float64) float64) (first int, weights []float64) {
	clamp := func(j int) int { return min(max(j, 0), size-1) }
	begin := int(math.Floor(centre)) - radius + 1
	first = clamp(begin)
	weights = make([]float64, clamp(begin+2*radius-1)-first+1)
	for j := begin; j < begin+2*radius; j++ {
		weights[clamp(j)-first] += kernel(math.Abs(float64(j) - centre))
	}
	return first, weights
}

// antialiased widens a kernel, and normalises the part of it that lies within the axis.
func antialiased(centre float64, size int, radius, widening float64, kernel func(float64) float64) (first int, weights []float64) {
	first = max(int(math.Floor(centre-radius*widening))+1, 0)
	total := 0.0
	for j := first; j < size && float64(j) < centre+radius*widening; j++ {
		weights = append(weights, kernel(math.Abs(float64(j)-centre)/widening))
		total += weights[j-first]
	}
	for j := range weights {
		weights[j] /= total
	}
	return first, weights
}
