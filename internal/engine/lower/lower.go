// Package lower has the passes over programs that engines share: decomposition into elementwise
// operations and reductions, mixed precision, activation checkpointing and data parallelism.
package lower

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Decompose replaces the operations for which expand is true by their decompositions, where they have one.
func Decompose(p *ir.Program, expand func(*ir.Node) bool) *ir.Program {
	results := map[*ir.Node][]graph.Node{}
	return p.Rewrite(func(_ *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		if n.Op == ir.Pick && results[n.Inputs[0]] != nil {
			return ir.Unwrap(results[n.Inputs[0]][n.Output])
		}
		if !expand(n) {
			return nil
		}
		in := make([]graph.Node, len(inputs))
		for i, input := range inputs {
			in[i] = ir.Wrap[graph.Node](input)
		}
		results[n] = decomposition(n, in)
		if results[n] == nil {
			return nil
		}
		if n.Type != ir.Float32 { // decompositions compute in float32
			results[n][0] = ir.Wrap[graph.Node](Cast(ir.Unwrap(results[n][0]), n.Type))
		}
		return ir.Unwrap(results[n][0])
	})
}

func decomposition(n *ir.Node, in []graph.Node) []graph.Node {
	switch n.Op {
	case ir.StopGradient, ir.AllReduce:
		return in
	case ir.Sigmoid:
		return []graph.Node{graph.Div(in[0].Scalar(1), graph.Shift(graph.Exp(graph.Neg(in[0])), 1))}
	case ir.ELU:
		return []graph.Node{graph.Max(in[0], graph.Shift(graph.Exp(graph.Min(in[0], in[0].Scalar(0))), -1))}
	case ir.Softplus:
		return []graph.Node{graph.Add(graph.ReLU(in[0]), log1p(graph.Exp(graph.Neg(graph.Abs(in[0])))))}
	case ir.Hardtanh:
		raised := graph.ReLU(in[0]) // which an epilogue can do
		if n.Low != 0 {
			raised = graph.Max(in[0], in[0].Scalar(n.Low))
		}
		return []graph.Node{elementwise(ir.Min, ir.Attr{High: n.High}, raised, in[0].Scalar(n.High))}
	case ir.HardtanhGrad:
		aboveLow := in[0]
		if n.Low != 0 {
			aboveLow = graph.Shift(in[0], -n.Low)
		}
		belowHigh := graph.Sub(in[0].Scalar(n.High), in[0])
		return []graph.Node{elementwise(ir.Gate, ir.Attr{}, aboveLow, elementwise(ir.Gate, ir.Attr{}, belowHigh, in[1]))}
	case ir.Softmax:
		e := graph.Exp(subtractMax(in[0]))
		return []graph.Node{graph.Div(e, graph.Sum(e, -1))}
	case ir.LogSoftmax:
		x := subtractMax(in[0])
		return []graph.Node{graph.Sub(x, graph.Log(graph.Sum(graph.Exp(x), -1)))}
	case ir.ArgMax:
		return []graph.Node{argMax(in[0])}
	case ir.BatchNorm:
		return batchNorm(n, in[0], in[1], in[2])
	case ir.BatchNormGrad:
		return batchNormGrad(n, in[0], in[1], in[2], in[3], in[4])
	case ir.GroupNorm:
		return groupNorm(n, in[0], in[1], in[2])
	case ir.GroupNormGrad:
		return groupNormGrad(n, in[0], in[1], in[2], in[3], in[4])
	case ir.AdamW:
		return adamW(n, in)
	}
	return nil
}

// elementwise makes a node in the shape of a, where package graph has no function for it.
func elementwise(op ir.Op, attr ir.Attr, a, b graph.Node) graph.Node {
	return ir.Wrap[graph.Node](ir.Unwrap(a).Graph.Add(op, a.Shape(), attr, ir.Unwrap(a), ir.Unwrap(b)))
}

// log1p is log(1 + x), corrected for what the sum rounds off.
func log1p(x graph.Node) graph.Node {
	sum := graph.Shift(x, 1)
	return graph.Add(graph.Log(sum), graph.Div(graph.Sub(x, graph.Shift(sum, -1)), sum))
}

func subtractMax(x graph.Node) graph.Node { return graph.Sub(x, graph.ReduceMax(x, -1)) }

func argMax(x graph.Node) graph.Node {
	negated := make([]float32, x.Dim(-1))
	for i := range negated {
		negated[i] = float32(-i)
	}
	loses := graph.Less(x, graph.ReduceMax(x, -1))
	return graph.Abs(graph.ReduceMax(graph.Where(loses, x.Scalar(math.Inf(-1)), x.Const(negated, len(negated))), -1))
}

// adamW follows Loshchilov and Hutter (2019).
func adamW(n *ir.Node, in []graph.Node) (results []graph.Node) {
	apply, rate, first, second := in[0], in[1], in[3], in[4]
	constant, h := rate.Scalar, n.Adam
	for set := range slices.Chunk(in[ir.AdamWScalars:], 4) {
		param, gradient := set[0], set[1]
		mean := graph.Where(apply, graph.MulAdd(set[2], constant(h.Beta1), graph.Scale(gradient, 1-h.Beta1)), set[2])
		square := graph.Where(apply, graph.MulAdd(set[3], constant(h.Beta2), graph.Scale(graph.Mul(gradient, gradient), 1-h.Beta2)), set[3])
		direction := graph.Div(graph.Mul(mean, first), graph.MulAdd(graph.Sqrt(square), second, constant(h.Epsilon)))
		next := graph.Sub(param, graph.Mul(graph.MulAdd(param, constant(h.WeightDecay), direction), rate))
		results = append(results, graph.Where(apply, next, param), mean, square)
	}
	return results
}
