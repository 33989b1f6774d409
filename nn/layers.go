package nn

import (
	"cmp"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// BatchNorm normalises each channel: by the batch's statistics in training, and
// otherwise by the running statistics. The zero value has PyTorch's defaults.
type BatchNorm struct {
	Epsilon  float64 // 0 means 1e-5
	Momentum float64 // 0 means 0.1
}

// Apply maps [batch, ..., channels] to the same shape.
func (b BatchNorm) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	epsilon, momentum := cmp.Or(b.Epsilon, 1e-5), cmp.Or(b.Momentum, 0.1)
	channels := x.Dim(-1)
	scale := s.Param("weight", Constant(1), channels)
	shift := s.Param("bias", Constant(0), channels)
	oldMean := s.Buffer("running_mean", Constant(0), channels)
	oldVariance := s.Buffer("running_var", Constant(1), channels)
	if !s.Training() {
		gain := graph.Div(scale, graph.Sqrt(graph.Shift(oldVariance, epsilon)))
		y := ir.Unwrap(graph.MulAdd(x, gain, graph.Sub(shift, graph.Mul(oldMean, gain))))
		return ir.Wrap[graph.Node](y.Graph.Add(y.Op, y.Shape, ir.Attr{NormAffine: true}, y.Inputs...))
	}
	y, mean, variance := graph.BatchNorm(x, scale, shift, epsilon)
	pixels := float64(x.Size() / channels)
	unbiased := graph.Scale(variance, momentum*pixels/max(pixels-1, 1))
	if trace.Unwrap(s).SyncBatchNorm {
		y, mean, variance = synchronised(y), synchronised(mean), synchronised(variance)
		all := graph.Scale(graph.AllReduce(x.Scalar(float64(x.Dim(0)))), pixels/float64(x.Dim(0)))
		unbiased = graph.Mul(variance, graph.Div(graph.Scale(all, momentum), graph.Max(graph.Shift(all, -1), x.Scalar(1))))
	}
	s.SetBuffer("running_mean", graph.Add(graph.Scale(oldMean, 1-momentum), graph.Scale(mean, momentum)))
	s.SetBuffer("running_var", graph.Add(graph.Scale(oldVariance, 1-momentum), unbiased))
	return y
}

// synchronised returns the same result of a SyncBatchNorm, whose statistics cover all workers.
func synchronised(result graph.Node) graph.Node {
	pick := ir.Unwrap(result)
	g, norm := pick.Graph, pick.Inputs[0]
	attr := norm.Attr
	attr.Sync = true
	return ir.Wrap[graph.Node](g.Add(ir.Pick, pick.Shape, pick.Attr, g.Add(norm.Op, norm.Shape, attr, norm.Inputs...)))
}

// PReLU is a leaky ReLU that learns its slope. Its parameter is weight, of [1], which starts at 0.25.
type PReLU struct {
	Channels bool // each channel has its own slope, so the weight is of [channels]
}

// Apply maps [batch, ..., channels] to the same shape.
func (p PReLU) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	slopes := 1
	if p.Channels {
		slopes = x.Dim(-1)
	}
	return graph.PReLU(x, s.Param("weight", Constant(0.25), slopes))
}

// Dropout zeroes a share of its input in training, and scales up the rest. So it does in
// prediction with Monte Carlo dropout.
type Dropout struct {
	Rate     float64
	Channels bool // drop whole channels of a sample, as Dropout2d does, not single elements
}

// Apply maps [batch, ..., channels] to the same shape.
func (d Dropout) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	if d.Rate == 0 || !s.Training() && !trace.Unwrap(s).MCDropout {
		return x
	}
	shape := x.Shape()
	if d.Channels {
		for axis := 1; axis < len(shape)-1; axis++ {
			shape[axis] = 1
		}
	}
	dropped := graph.Less(s.Random(shape...), x.Scalar(d.Rate))
	return graph.Mul(x, graph.Where(dropped, x.Scalar(0), x.Scalar(1/(1-d.Rate))))
}
