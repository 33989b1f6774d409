package nn

import (
	"cmp"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// Conv is a convolution over as many spatial axes as its input has.
// Its parameters are weight, of [Out, in, Size...], and bias.
type Conv struct {
	Out, Size             int // the channels that it gives, and the side of its kernel
	Stride, Pad, Dilation int // as in [graph.Window]
	NoBias                bool
	Init                  Init // of the weight; nil means PyTorch's
}

// Apply maps [batch, space..., in] to [batch, space..., Out].
func (c Conv) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	weights, bias := c.params(s, x, c.Out, x.Dim(-1))
	return graph.Conv(x, weights, bias, c.window())
}

// ConvTranspose is the transpose of [Conv]. Its weight is [in, Out, Size...].
type ConvTranspose Conv

// Apply maps [batch, space..., in] to [batch, larger space..., Out].
func (c ConvTranspose) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	weights, bias := Conv(c).params(s, x, x.Dim(-1), c.Out)
	return graph.ConvTranspose(x, weights, bias, Conv(c).window())
}

func (c Conv) window() graph.Window {
	return graph.Window{Stride: c.Stride, Pad: c.Pad, Dilation: c.Dilation}
}

func (c Conv) params(s Scope, x graph.Node, rows, cols int) (weights, bias graph.Node) {
	shape := append([]int{rows, cols}, slices.Repeat([]int{c.Size}, max(x.Rank()-2, 0))...)
	init := Uniform(1 / math.Sqrt(float64(ir.Size(shape[1:]))))
	if c.Init != nil {
		weights = s.Param("weight", c.Init, shape...)
	} else {
		weights = s.Param("weight", init, shape...)
	}
	if !c.NoBias {
		bias = s.Param("bias", init, c.Out)
	}
	return weights, bias
}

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
