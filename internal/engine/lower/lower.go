// Package lower rewrites coarse operations as elementwise ones and reductions,
// for engines that fuse those or lack the coarse form.
package lower

import (
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Program expands the operations for which expand is true and that have a simpler form.
func Program(p *ir.Program, expand func(*ir.Node) bool) *ir.Program {
	results := map[*ir.Node][]graph.Node{}
	return p.Rewrite(func(_ *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		if n.Op == ir.Pick && results[n.Inputs[0]] != nil {
			return ir.Unwrap(results[n.Inputs[0]][n.Index])
		}
		if !expand(n) {
			return nil
		}
		in := make([]graph.Node, len(inputs))
		for i, input := range inputs {
			in[i] = ir.Wrap[graph.Node](input)
		}
		if results[n] = simpler(n, in); results[n] == nil {
			return nil
		}
		return ir.Unwrap(results[n][0])
	})
}

func simpler(n *ir.Node, in []graph.Node) []graph.Node {
	switch n.Op {
	case ir.StopGradient, ir.AllReduce:
		return in
	case ir.Sigmoid:
		return []graph.Node{graph.Div(in[0].Scalar(1), graph.Shift(graph.Exp(graph.Neg(in[0])), 1))}
	case ir.Softmax:
		e := graph.Exp(belowMax(in[0]))
		return []graph.Node{graph.Div(e, graph.Sum(e, -1))}
	case ir.LogSoftmax:
		x := belowMax(in[0])
		return []graph.Node{graph.Sub(x, graph.Log(graph.Sum(graph.Exp(x), -1)))}
	case ir.ArgMax:
		return []graph.Node{argMax(in[0])}
	case ir.BatchNorm:
		return batchNorm(in[0], in[1], in[2], n.Epsilon)
	case ir.BatchNormGrad:
		return batchNormGrad(in[0], in[1], in[2], in[3], in[4], n.Epsilon)
	}
	return nil
}

func belowMax(x graph.Node) graph.Node { return graph.Sub(x, graph.ReduceMax(x, -1)) }

func argMax(x graph.Node) graph.Node {
	negated := make([]float32, x.Dim(-1))
	for i := range negated {
		negated[i] = float32(-i)
	}
	loses := graph.Less(x, graph.ReduceMax(x, -1))
	return graph.Abs(graph.ReduceMax(graph.Where(loses, x.Scalar(math.Inf(-1)), x.Const(negated, len(negated))), -1))
}

// perChannel sums [..., channels] into [channels].
func perChannel(x graph.Node) graph.Node {
	axes := make([]int, x.Rank()-1)
	for i := range axes {
		axes[i] = i
	}
	return graph.Reshape(graph.Sum(x, axes...), x.Dim(-1))
}

// batchNorm finds both moments in one pass. They are taken about a rough mean, from
// a few dozen pixels, so that a channel far from zero loses no digits.
func batchNorm(x, scale, shift graph.Node, epsilon float64) []graph.Node {
	const roughPixels = 64
	channels := x.Dim(-1)
	pixels := x.Size() / channels
	few := min(roughPixels, pixels)
	spread := graph.Slice(graph.Reshape(x, pixels, channels), 0, 0, pixels/few*few)
	spread = graph.Slice(graph.Reshape(spread, few, -1, channels), 1, pixels/few/3, pixels/few/3+1)
	rough := graph.Scale(perChannel(spread), 1/float64(few))

	d := graph.Sub(x, rough)
	sum, squares := perChannel(d), perChannel(graph.Mul(d, d))
	offset := graph.Scale(sum, 1/float64(pixels))
	mean := graph.Add(rough, offset)
	variance := graph.ReLU(graph.Sub(graph.Scale(squares, 1/float64(pixels)), graph.Mul(offset, offset)))
	gain := graph.Div(scale, graph.Sqrt(graph.Shift(variance, epsilon)))
	return []graph.Node{graph.MulAdd(x, gain, graph.Sub(shift, graph.Mul(mean, gain))), mean, variance}
}

// batchNormGrad writes dx as a·dy + b·(x - mean) + c, with a, b and c per channel.
func batchNormGrad(dy, x, scale, mean, variance graph.Node, epsilon float64) []graph.Node {
	perPixel := float64(x.Dim(-1)) / float64(x.Size())
	centred := graph.Sub(x, mean)
	dShift, moment := perChannel(dy), perChannel(graph.Mul(dy, centred))
	deviation := graph.Sqrt(graph.Shift(variance, epsilon))
	dScale := graph.Div(moment, deviation)
	a := graph.Div(scale, deviation)
	b := graph.Scale(graph.Mul(a, graph.Div(dScale, deviation)), -perPixel)
	c := graph.Scale(graph.Mul(a, dShift), -perPixel)
	return []graph.Node{graph.MulAdd(dy, a, graph.MulAdd(centred, b, c)), dScale, dShift}
}
