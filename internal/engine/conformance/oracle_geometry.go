package conformance

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// linear lets one loop define a linear operation and its transpose. It returns the shapes of the
// forward operation, and a function to call for each weight between an element of each.
func linear(n *ir.Node, forward ir.Op, result, input []float64) (in, out []int, link func(from, to int, weight float64)) {
	if n.Op == forward {
		return n.Inputs[0].Shape, n.Shape, func(from, to int, weight float64) { result[to] += weight * input[from] }
	}
	return n.Shape, n.Inputs[0].Shape, func(from, to int, weight float64) { result[from] += weight * input[to] }
}

func reflect(n *ir.Node, result, input []float64) {
	in, out, link := linear(n, ir.Reflect, result, input)
	from := make([]int, len(in))
	each(out, func(i int, at []int) {
		for axis, size := range in {
			from[axis] = at[axis] - (out[axis]-size)/2
			if from[axis] < 0 {
				from[axis] = -from[axis]
			} else if from[axis] >= size {
				from[axis] = 2*(size-1) - from[axis]
			}
		}
		link(index(in, from), i, 1)
	})
}

func gather(n *ir.Node, result, input, indices []float64) {
	table, _, link := linear(n, ir.Gather, result, input)
	width := ir.Size(table[1:])
	for i, row := range indices {
		for c := range width {
			link(int(choose(row > 0, min(row, float64(table[0]-1)), 0))*width+c, i*width+c, 1)
		}
	}
}

func avgPool(n *ir.Node, result, input []float64) {
	in, out, link := linear(n, ir.AvgPool, result, input)
	counted, window := slices.Clone(in), n.Window
	if !n.ExcludePadding {
		for i, pad := range window.Pad {
			counted[i+1] += 2 * pad
		}
		window.Pad = make([]int, len(window.Pad))
	}
	channels, counts := in[len(in)-1], map[int]float64{}
	eachTap(window, counted, out, func(_, outPixel, _ int) { counts[outPixel]++ })
	eachTap(n.Window, in, out, func(inPixel, outPixel, _ int) {
		for c := range channels {
			link(inPixel*channels+c, outPixel*channels+c, 1/counts[outPixel])
		}
	})
}

func resize(n *ir.Node, result, input []float64) {
	in, out, link := linear(n, ir.Resize, result, input)
	last := len(in) - 1
	first, weights, taps := make([]int, last-1), make([][]float64, last-1), make([]int, last-1)
	each(out[:last], func(i int, at []int) {
		for k := range taps {
			first[k], weights[k] = ir.ResizeWeights(n, k+1, at[k+1])
			taps[k] = len(weights[k])
		}
		each(taps, func(_ int, tap []int) {
			pixel, weight := at[0], 1.0
			for k, j := range tap {
				pixel, weight = pixel*in[k+1]+first[k]+j, weight*weights[k][j]
			}
			for c := range in[last] {
				link(pixel*in[last]+c, i*in[last]+c, weight)
			}
		})
	})
}

// eachCorner visits those of the four pixels around (x, y) that lie in one sample of an image.
// Pixels are numbered over [batch, H, W]. The slopes are the weight's derivatives in x and y.
func eachCorner(shape []int, sample int, x, y float64, visit func(pixel int, weight float64, slopes [2]float64)) {
	each([]int{2, 2}, func(_ int, side []int) {
		col, row := math.Floor(x)+float64(side[1]), math.Floor(y)+float64(side[0])
		if col >= 0 && col < float64(shape[2]) && row >= 0 && row < float64(shape[1]) {
			across, down := 1-math.Abs(x-col), 1-math.Abs(y-row)
			visit((sample*shape[1]+int(row))*shape[2]+int(col), across*down, [2]float64{float64(2*side[1]-1) * down, float64(2*side[0]-1) * across})
		}
	})
}

// correlate treats all three operations as one sum of a·b·y, in which result is the missing factor.
func correlate(n *ir.Node, result []float64, inputs [][]float64) {
	first, second, shape := inputs[0], inputs[1], n.Inputs[1].Shape
	channels, offsets := shape[3], ir.Size(n.Window.Size)
	each(slices.Concat(shape[:3], n.Window.Size), func(k int, at []int) {
		var shift [2]float64
		if len(inputs) > 2 {
			size := n.Inputs[2].Shape[3]
			copy(shift[:], inputs[2][k/offsets*size:][:size])
		}
		x, y := float64(at[2]+n.Offset[1]+at[4])+shift[0], float64(at[1]+n.Offset[0]+at[3])+shift[1]
		eachCorner(shape, at[0], x, y, func(pixel int, weight float64, _ [2]float64) {
			for c := range channels {
				switch i, j := k/offsets*channels+c, pixel*channels+c; n.Op {
				case ir.Correlate:
					result[k] += weight * first[i] * second[j]
				case ir.CorrelateGradA:
					result[i] += weight * first[k] * second[j]
				default:
					result[j] += weight * first[k] * second[i]
				}
			}
		})
	})
}

func sample(n *ir.Node, result []float64, inputs [][]float64) {
	shape, positions := n.Inputs[0].Shape, inputs[1]
	if n.Op == ir.SampleGradImage {
		shape = n.Shape
	}
	each(n.Inputs[1].Shape[:3], func(k int, at []int) {
		var clamped, inside [2]float64
		for axis, p := range positions[2*k:][:2] {
			last := float64(shape[2-axis] - 1)
			clamped[axis], inside[axis] = choose(p > 0, min(p, last), 0), choose(p > 0 && p < last, 1, 0)
		}
		eachCorner(shape, at[0], clamped[0], clamped[1], func(pixel int, weight float64, slopes [2]float64) {
			for c := range shape[3] {
				switch i, j := k*shape[3]+c, pixel*shape[3]+c; n.Op {
				case ir.Sample:
					result[i] += weight * inputs[0][j]
				case ir.SampleGradImage:
					result[j] += weight * inputs[0][i]
				default:
					for axis, slope := range slopes {
						result[2*k+axis] += inside[axis] * slope * inputs[0][j] * inputs[2][i]
					}
				}
			}
		})
	})
}
