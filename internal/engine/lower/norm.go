package lower

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

// perChannel sums [..., channels] into [channels].
func perChannel(x graph.Node) graph.Node {
	axes := make([]int, x.Rank()-1)
	for i := range axes {
		axes[i] = i
	}
	return graph.Reshape(graph.Sum(x, axes...), x.Dim(-1))
}

// moments finds each channel's mean and variance in one pass, by the shifted-data algorithm. The shift is a
// rough mean, from a few dozen pixels, so that a channel far from zero suffers no cancellation.
func moments(x graph.Node) (mean, variance graph.Node) {
	const roughPixels = 64
	channels := x.Dim(-1)
	pixels := x.Size() / channels
	few := min(roughPixels, pixels)
	sampled := graph.Slice(graph.Reshape(x, pixels, channels), 0, 0, pixels/few*few)
	sampled = graph.Slice(graph.Reshape(sampled, few, -1, channels), 1, pixels/few/3, pixels/few/3+1)
	rough := graph.Scale(perChannel(sampled), 1/float64(few))

	d := graph.Sub(x, rough)
	sum, squares := perChannel(d), perChannel(graph.Mul(d, d))
	offset := graph.Scale(sum, 1/float64(pixels))
	return graph.Add(rough, offset), graph.ReLU(graph.Sub(graph.Scale(squares, 1/float64(pixels)), graph.Mul(offset, offset)))
}

// batchFraction is this worker's part of the global batch.
func batchFraction(x graph.Node) graph.Node {
	samples := x.Scalar(float64(x.Dim(0)))
	return graph.Div(samples, graph.AllReduce(samples))
}

func normalise(x, gain, offset graph.Node) graph.Node {
	y := ir.Unwrap(graph.MulAdd(x, gain, offset))
	return ir.Wrap[graph.Node](y.Graph.Add(y.Op, y.Shape, ir.Attr{NormAffine: true}, y.Inputs...))
}

func batchNorm(n *ir.Node, x, scale, shift graph.Node) []graph.Node {
	mean, variance := moments(x)
	if n.Sync {
		own := mean
		mean = graph.AllReduce(graph.Mul(own, batchFraction(x)))
		apart := graph.Sub(own, mean)
		variance = graph.AllReduce(graph.Mul(graph.MulAdd(apart, apart, variance), batchFraction(x)))
	}
	gain := graph.Div(scale, graph.Sqrt(graph.Shift(variance, n.Epsilon)))
	return []graph.Node{normalise(x, gain, graph.Sub(shift, graph.Mul(mean, gain))), mean, variance}
}

// batchNormGrad writes dx as a·dy + b·(x - mean) + c, with a, b and c per channel.
// The gradients of scale and shift are this worker's own, as all parameters' are.
func batchNormGrad(n *ir.Node, dy, x, scale, mean, variance graph.Node) []graph.Node {
	channels := x.Dim(-1)
	centred := graph.Sub(x, mean)
	dShift, moment := perChannel(dy), perChannel(graph.Mul(dy, centred))
	deviation := graph.Sqrt(graph.Shift(variance, n.Epsilon))
	dScale := graph.Div(moment, deviation)

	allShift, allScale, perPixel := dShift, dScale, x.Scalar(-float64(channels)/float64(x.Size()))
	if n.Sync {
		both := graph.AllReduce(graph.Concat(0, dShift, dScale))
		allShift, allScale, perPixel = graph.Slice(both, 0, 0, channels), graph.Slice(both, 0, channels, 2*channels), graph.Mul(perPixel, batchFraction(x))
	}
	a := graph.Div(scale, deviation)
	b := graph.Mul(graph.Mul(a, graph.Div(allScale, deviation)), perPixel)
	c := graph.Mul(graph.Mul(a, allShift), perPixel)
	return []graph.Node{normalise(dy, a, graph.MulAdd(centred, b, c)), dScale, dShift}
}

// A grouping says what a GroupNorm averages over. Sums over pixels come first, and keep the
// channels apart, so that only small arrays are ever cut into groups.
type grouping struct{ *ir.Node }

func (g grouping) overPixels(x graph.Node) graph.Node {
	if len(g.Axes) == 0 {
		return x
	}
	return graph.Sum(x, g.Axes...)
}

// mean turns sums over pixels into the mean of each group.
func (g grouping) mean(sums graph.Node) graph.Node {
	shape := ir.GroupShape(g.Node)
	if g.Groups > 1 {
		sums = graph.Reshape(sums, ir.Size(shape), -1)
	}
	return graph.Scale(graph.Reshape(graph.Sum(sums, -1), shape...), float64(ir.Size(shape))/float64(ir.Size(g.Shape)))
}

// broadcast repeats the value of each group for its channels.
func (g grouping) broadcast(x graph.Node) graph.Node {
	if g.Groups == 1 {
		return x
	}
	repeated := graph.Broadcast(graph.Reshape(x, -1, 1), x.Size(), g.Shape[x.Rank()-1]/g.Groups)
	return graph.Reshape(repeated, append(x.Shape()[:x.Rank()-1], -1)...)
}

func groupNorm(n *ir.Node, x, scale, shift graph.Node) []graph.Node {
	g := grouping{n}
	mean := g.mean(g.overPixels(x))
	centred := graph.Sub(x, g.broadcast(mean))
	variance := g.mean(g.overPixels(graph.Mul(centred, centred)))
	invStd := graph.Div(x.Scalar(1), graph.Sqrt(graph.Shift(variance, n.Epsilon)))
	return []graph.Node{graph.MulAdd(graph.Mul(centred, g.broadcast(invStd)), scale, shift), mean, invStd}
}

func groupNormGrad(n *ir.Node, dy, x, scale, mean, invStd graph.Node) []graph.Node {
	g := grouping{n}
	normal := graph.Mul(graph.Sub(x, g.broadcast(mean)), g.broadcast(invStd))
	sums, moments := g.overPixels(dy), g.overPixels(graph.Mul(dy, normal))
	offset, slope := g.mean(graph.Mul(sums, scale)), g.mean(graph.Mul(moments, scale))
	dShift, dScale := perChannel(sums), perChannel(moments)
	dx := graph.Mul(graph.Sub(graph.Mul(dy, scale), graph.MulAdd(normal, g.broadcast(slope), g.broadcast(offset))), g.broadcast(invStd))
	return []graph.Node{dx, dScale, dShift}
}
