package conformance

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// eachTap visits every pixel of out with every tap that falls inside in.
// Pixels are numbered over [batch, space...].
func eachTap(w ir.Window, in, out []int, visit func(inPixel, outPixel, tap int)) {
	last := len(in) - 1
	each(out[:last], func(outPixel int, at []int) {
		each(w.Size, func(tap int, k []int) {
			inPixel := at[0]
			for axis := range k {
				p := at[axis+1]*w.Stride[axis] + k[axis]*w.Dilation[axis] - w.Pad[axis]
				if p < 0 || p >= in[axis+1] {
					return
				}
				inPixel = inPixel*in[axis+1] + p
			}
			visit(inPixel, outPixel, tap)
		})
	})
}

// convolve treats all three operations as one sum of x·w·y, in which result is the missing factor.
func convolve(n *ir.Node, result []float64, inputs [][]float64) {
	x, w, y := inputs[0], inputs[1], result
	xShape, yShape := n.Inputs[0].Shape, n.Shape
	switch n.Op {
	case ir.ConvGradInput:
		x, y, xShape, yShape = y, x, yShape, xShape
	case ir.ConvGradWeight:
		w, y, yShape = y, w, n.Inputs[1].Shape
	}
	in, out, taps := xShape[len(xShape)-1], yShape[len(yShape)-1], ir.Size(n.Window.Size)
	width := in / n.Groups
	eachTap(n.Window, xShape, yShape, func(inPixel, outPixel, tap int) {
		for o := range out {
			group := x[inPixel*in+o/(out/n.Groups)*width:]
			for i := range width {
				xi, wi, yi := &group[i], &w[(o*width+i)*taps+tap], &y[outPixel*out+o]
				switch n.Op {
				case ir.Conv:
					*yi += *xi * *wi
				case ir.ConvGradInput:
					*xi += *yi * *wi
				default:
					*wi += *xi * *yi
				}
			}
		}
	})
	for i := 0; len(inputs) > 2 && i < len(result); i++ {
		result[i] += inputs[2][i%len(inputs[2])]
	}
}

func maxPool(n *ir.Node, x []float64) [][]float64 {
	y, indices := slices.Repeat([]float64{math.Inf(-1)}, ir.Size(n.Shape)), make([]float64, ir.Size(n.Shape))
	channels := n.Shape[len(n.Shape)-1]
	eachTap(n.Window, n.Inputs[0].Shape, n.Shape, func(inPixel, outPixel, _ int) {
		for c := range channels {
			if from, to := inPixel*channels+c, outPixel*channels+c; x[from] > y[to] || math.IsNaN(x[from]) {
				y[to], indices[to] = x[from], float64(from)
			}
		}
	})
	return [][]float64{y, indices}
}

func batchNorm(x, scale, shift []float64, epsilon float64) [][]float64 {
	channels := len(scale)
	pixels := float64(len(x) / channels)
	y, mean, variance := make([]float64, len(x)), make([]float64, channels), make([]float64, channels)
	for i, v := range x {
		mean[i%channels] += v / pixels
	}
	for i, v := range x {
		d := v - mean[i%channels]
		variance[i%channels] += d * d / pixels
	}
	for i, v := range x {
		c := i % channels
		y[i] = (v-mean[c])/math.Sqrt(variance[c]+epsilon)*scale[c] + shift[c]
	}
	return [][]float64{y, mean, variance}
}

func batchNormGrad(dy, x, scale, mean, variance []float64, epsilon float64) [][]float64 {
	channels := len(scale)
	pixels := float64(len(x) / channels)
	dx, dScale, dShift := make([]float64, len(x)), make([]float64, channels), make([]float64, channels)
	normal := func(i int) float64 { return (x[i] - mean[i%channels]) / math.Sqrt(variance[i%channels]+epsilon) }
	for i, g := range dy {
		dScale[i%channels] += g * normal(i)
		dShift[i%channels] += g
	}
	for i, g := range dy {
		c := i % channels
		dx[i] = scale[c] / math.Sqrt(variance[c]+epsilon) * (g - (dShift[c]+normal(i)*dScale[c])/pixels)
	}
	return [][]float64{dx, dScale, dShift}
}

// eachGrouped visits the elements of a GroupNorm's input, and says what share of its group each is.
func eachGrouped(n *ir.Node, visit func(i, channel, group int, share float64)) {
	shape, last := ir.GroupShape(n), len(n.Shape)-1
	share := float64(ir.Size(shape)) / float64(ir.Size(n.Shape))
	each(n.Shape, func(i int, at []int) {
		visit(i, at[last], index(shape[:last], at[:last])*n.Groups+at[last]*n.Groups/n.Shape[last], share)
	})
}

func groupNorm(n *ir.Node, x, scale, shift []float64) [][]float64 {
	groups := ir.Size(ir.GroupShape(n))
	y, mean, variance, invStd := make([]float64, len(x)), make([]float64, groups), make([]float64, groups), make([]float64, groups)
	eachGrouped(n, func(i, _, g int, share float64) { mean[g] += x[i] * share })
	eachGrouped(n, func(i, _, g int, share float64) { variance[g] += (x[i] - mean[g]) * (x[i] - mean[g]) * share })
	eachGrouped(n, func(i, c, g int, _ float64) {
		invStd[g] = 1 / math.Sqrt(variance[g]+n.Epsilon)
		y[i] = (x[i]-mean[g])*invStd[g]*scale[c] + shift[c]
	})
	return [][]float64{y, mean, invStd}
}

func groupNormGrad(n *ir.Node, dy, x, scale, mean, invStd []float64) [][]float64 {
	dx, dScale, dShift := make([]float64, len(x)), make([]float64, len(scale)), make([]float64, len(scale))
	offset, slope := make([]float64, len(mean)), make([]float64, len(mean))
	eachGrouped(n, func(i, c, g int, share float64) {
		moment := dy[i] * (x[i] - mean[g]) * invStd[g]
		dShift[c], dScale[c] = dShift[c]+dy[i], dScale[c]+moment
		offset[g], slope[g] = offset[g]+dy[i]*scale[c]*share, slope[g]+moment*scale[c]*share
	})
	eachGrouped(n, func(i, c, g int, _ float64) {
		dx[i] = invStd[g] * (dy[i]*scale[c] - offset[g] - (x[i]-mean[g])*invStd[g]*slope[g])
	})
	return [][]float64{dx, dScale, dShift}
}

func adamW(x [][]float64, h ir.Adam) (results [][]float64) {
	apply, rate, step := x[0][0], x[1][0], x[2][0]
	beta1, beta2, epsilon, decay := h.Beta1, h.Beta2, h.Epsilon, h.WeightDecay
	for set := range slices.Chunk(x[ir.AdamWScalars:], 4) {
		p, m, v := slices.Clone(set[0]), slices.Clone(set[2]), slices.Clone(set[3])
		for i, g := range set[1] {
			if apply != 0 {
				m[i], v[i] = beta1*m[i]+(1-beta1)*g, beta2*v[i]+(1-beta2)*g*g
				p[i] -= rate * (decay*p[i] + m[i]/(1-math.Pow(beta1, step))/(math.Sqrt(v[i]/(1-math.Pow(beta2, step)))+epsilon))
			}
		}
		results = append(results, p, m, v)
	}
	return results
}
