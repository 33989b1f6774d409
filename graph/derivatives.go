package graph

import (
	"github.com/stipple-ml/stipple/internal/ir"
)

// gradient is the vector-Jacobian product: what input i of n receives when n's result receives dy.
// It may still have the broadcast shape, and is the zero Node for nothing.
func gradient(n *ir.Node, i int, dy Node) Node {
	if n.Op.Elementwise() {
		return elementwiseGradient(n, i, dy)
	}
	x, y := wrap(n.Inputs[i]), wrap(n)
	switch n.Op {
	case ir.Sum:
		return Broadcast(dy, x.Shape()...)
	case ir.ReduceMax:
		winners := Equal(x, y)
		return Mul(winners, Div(dy, Sum(winners, n.Axes...)))
	case ir.Softmax:
		return Mul(y, Sub(dy, Sum(Mul(dy, y), -1)))
	case ir.LogSoftmax:
		return Sub(dy, Mul(Exp(y), Sum(dy, -1)))
	case ir.Broadcast, ir.Pick:
		return dy
	case ir.AllReduce:
		return AllReduce(dy)
	case ir.Reshape:
		return Reshape(dy, x.Shape()...)
	case ir.Permute:
		inverse := make([]int, len(n.Axes))
		for to, from := range n.Axes {
			inverse[from] = to
		}
		return Permute(dy, inverse...)
	case ir.Slice:
		return apply(ir.Pad, x.Shape(), n.Attr, dy)
	case ir.Pad:
		return apply(ir.Slice, x.Shape(), n.Attr, dy)
	case ir.Concat:
		begin := 0
		for _, before := range n.Inputs[:i] {
			begin += before.Shape[n.Axis]
		}
		return Slice(dy, n.Axis, begin, begin+x.Dim(n.Axis))
	case ir.Flip:
		return Flip(dy, n.Axes...)
	case ir.Reflect:
		return apply(ir.ReflectGrad, x.Shape(), n.Attr, dy)
	case ir.Gather:
		return ScatterAdd(dy, wrap(n.Inputs[1]), x.Dim(0))
	case ir.ScatterAdd:
		return Gather(dy, wrap(n.Inputs[1]))
	case ir.MatMul:
		return matMulGradient(n, i, dy)
	case ir.Attention:
		return attentionGradient(n, i, dy)
	case ir.Conv, ir.ConvGradInput:
		return convGradient(n, i, dy)
	case ir.MaxPool:
		return Unpool(dy, Places{y})
	case ir.Unpool:
		return apply(ir.UnpoolGrad, x.Shape(), n.Attr, dy, wrap(n.Inputs[1]))
	case ir.AvgPool:
		return apply(ir.AvgPoolGrad, x.Shape(), n.Attr, dy)
	case ir.Resize:
		return apply(ir.ResizeGrad, x.Shape(), n.Attr, dy)
	case ir.Correlate:
		return correlateGradient(n, i, dy)
	case ir.Sample:
		return sampleGradient(n, i, dy)
	case ir.BatchNorm:
		scale := wrap(n.Inputs[1])
		mean, variance := pick(y, 1, scale.Shape()), pick(y, 2, scale.Shape())
		return pick(apply(ir.BatchNormGrad, n.Shape, n.Attr, dy, wrap(n.Inputs[0]), scale, mean, variance), i, x.Shape())
	case ir.GroupNorm:
		return groupNormGradient(n, i, dy)
	}
	return noGradient(n)
}

func noGradient(n *ir.Node) Node {
	n.Graph.Fail("%s has no gradient: wrap a gradient in StopGradient before using it in a loss", n.Op)
	return Node{}
}

func convGradient(n *ir.Node, i int, dy Node) Node {
	x, weights := wrap(n.Inputs[0]), wrap(n.Inputs[1])
	switch {
	case i == 2:
		return dy
	case i == 0 && n.Op == ir.Conv:
		return apply(ir.ConvGradInput, x.Shape(), n.Attr, dy, weights)
	case i == 0:
		return apply(ir.Conv, x.Shape(), n.Attr, dy, weights)
	case n.Op == ir.Conv:
		return apply(ir.ConvGradWeight, weights.Shape(), n.Attr, x, dy)
	}
	return apply(ir.ConvGradWeight, weights.Shape(), n.Attr, dy, x)
}

func elementwiseGradient(n *ir.Node, i int, dy Node) Node {
	in := func(i int) Node { return wrap(n.Inputs[i]) }
	x, y, zero := in(i), wrap(n), dy.Scalar(0)
	switch n.Op {
	case ir.Neg:
		return Neg(dy)
	case ir.Abs:
		return Mul(dy, Sub(Less(zero, x), Less(x, zero)))
	case ir.Exp:
		return Mul(dy, y)
	case ir.Log:
		return Div(dy, x)
	case ir.Sqrt:
		return elementwise(ir.Gate, y, Div(dy, Add(y, y)))
	case ir.ReLU:
		return elementwise(ir.Gate, y, dy)
	case ir.Sigmoid:
		return Mul(dy, Mul(y, Sub(y.Scalar(1), y)))
	case ir.ELU:
		return MulAdd(Min(y, zero), dy, dy)
	case ir.Softplus:
		return Mul(dy, Sigmoid(x))
	case ir.Swish:
		return elementwise(ir.SwishGrad, x, dy)
	case ir.GELU:
		return elementwise(ir.GELUGrad, x, dy)
	case ir.Tanh:
		return Mul(dy, Sub(y.Scalar(1), Mul(y, y)))
	case ir.Hardtanh:
		return apply(ir.HardtanhGrad, n.Shape, n.Attr, x, dy)
	case ir.SwishGrad, ir.GELUGrad, ir.HardtanhGrad:
		return noGradient(n)
	case ir.Sin:
		return Mul(dy, Cos(x))
	case ir.Cos:
		return Neg(Mul(dy, Sin(x)))
	case ir.Sub:
		if i == 1 {
			return Neg(dy)
		}
	case ir.Mul, ir.MulAdd:
		if i < 2 {
			return Mul(dy, in(1-i))
		}
	case ir.Div:
		if i == 1 {
			return Neg(Mul(Div(dy, x), y))
		}
		return Div(dy, in(1))
	case ir.Max, ir.Min:
		return Where(Equal(x, y), Where(Equal(x, in(1-i)), Scale(dy, 0.5), dy), zero)
	case ir.Gate:
		if i == 0 {
			return Node{}
		}
		return elementwise(ir.Gate, in(0), dy)
	case ir.Where:
		switch i {
		case 0:
			return Node{}
		case 1:
			return Where(in(0), dy, zero)
		}
		return Where(in(0), zero, dy)
	}
	return dy
}
