package torch

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// isComparison reports whether a node's tensor holds booleans, which are converted where numbers are needed.
func isComparison(n *ir.Node) bool { return n.Op == ir.Less || n.Op == ir.Equal }

func (p *plan) value(n *ir.Node) handle {
	if n.Op == ir.Reshape && !p.fromLibrary[n] {
		return p.reshape(p.value(n.Inputs[0]), n.Shape...)
	}
	if isComparison(n) {
		return p.to(p.values[n.ID][0], typeOf(n))
	}
	return p.values[n.ID][0]
}

var operators = map[ir.Op]string{
	ir.Neg: "neg", ir.Abs: "abs", ir.Exp: "exp", ir.Log: "log", ir.Sqrt: "sqrt", ir.ReLU: "relu", ir.Sigmoid: "sigmoid",
	ir.Floor: "floor", ir.Sin: "sin", ir.Cos: "cos", ir.Swish: "silu", ir.Tanh: "tanh",
	ir.Mul: "mul.Tensor", ir.Div: "div.Tensor", ir.Max: "maximum", ir.Min: "minimum", ir.Less: "lt.Tensor", ir.Equal: "eq.Tensor",
}

var inPlaceOperators = map[ir.Op]string{ir.Neg: "neg_", ir.Exp: "exp_", ir.ReLU: "relu_", ir.Mul: "mul_.Tensor", ir.Div: "div_.Tensor"}

func (p *plan) compute(n *ir.Node) []handle {
	switch n.Op {
	case ir.Attention:
		return p.attention(n)
	case ir.AttentionGrad:
		return p.attentionGrad(n)
	case ir.MaxPool:
		return p.maxPool(n)
	case ir.BatchNorm:
		return p.batchNorm(n)
	case ir.BatchNormGrad:
		return p.batchNormGrad(n)
	case ir.GroupNorm:
		return p.groupNorm(n)
	case ir.GroupNormGrad:
		return p.groupNormGrad(n)
	case ir.AdamW:
		return p.adamW(n)
	}
	if n.Op.Elementwise() {
		return []handle{p.elementwise(n)}
	}
	return []handle{p.single(n)}
}

func (p *plan) elementwise(n *ir.Node) handle {
	in := func(i int) handle { return p.value(n.Inputs[i]) }
	switch n.Op {
	case ir.Cast:
		return p.to(in(0), typeOf(n))
	case ir.Add:
		return p.addScaled(in(0), in(1), 1)
	case ir.Sub:
		return p.addScaled(in(0), in(1), -1)
	case ir.MulAdd:
		return p.addScaled(p.op("mul.Tensor", in(0), in(1)), in(2), 1)
	case ir.Where:
		return p.op("where.self", p.to(p.values[n.Inputs[0].ID][0], boolType), in(1), in(2))
	case ir.Gate:
		return p.gate(n)
	case ir.ELU:
		return p.op("maximum", in(0), p.op("expm1_", p.op("minimum", in(0), p.scalar(0, typeOf(n)))))
	case ir.Softplus:
		return p.op("logaddexp", in(0), p.scalar(0, typeOf(n)))
	case ir.Hardtanh:
		return p.op("clamp.Tensor", in(0), optional{p.scalar(n.Low, typeOf(n))}, optional{p.scalar(n.High, typeOf(n))})
	case ir.HardtanhGrad:
		outside := p.op("logical_or_", p.op("le.Tensor", in(0), p.scalar(n.Low, typeOf(n))), p.op("ge.Tensor", in(0), p.scalar(n.High, typeOf(n))))
		return p.op("where.self", outside, p.scalar(0, typeOf(n)), in(1))
	case ir.GELU:
		return p.op("gelu", in(0), "none")
	case ir.GELUGrad:
		return p.op("gelu_backward", in(1), in(0), "none")
	case ir.SwishGrad:
		return p.op("silu_backward", in(1), in(0))
	}
	name := operators[n.Op]
	if inPlace, ok := inPlaceOperators[n.Op]; ok && p.canOverwrite(n.Inputs[0], n) {
		name = inPlace
	}
	if len(n.Inputs) == 1 {
		return p.op(name, in(0))
	}
	return p.op(name, in(0), in(1))
}

// gate cannot use threshold_backward, libtorch's ReLU gradient, which takes a Scalar. Between layers it
// multiplies by the sign instead, in place, which is several times as fast as selecting.
// That would let an infinity through where ReLU gave 0, so a loss's gradients are selected.
func (p *plan) gate(n *ir.Node) handle {
	a, b := n.Inputs[0], n.Inputs[1]
	if a.Op != ir.ReLU || b.Op.Elementwise() && b.Op != ir.Add || !slices.Equal(a.Shape, n.Shape) {
		zero := p.scalar(0, typeOf(n))
		return p.op("where.self", p.op("le.Tensor", p.value(a), zero), zero, p.value(b))
	}
	sign := "sign"
	if p.canOverwrite(a, n) {
		sign = "sign_"
	}
	return p.op("mul_.Tensor", p.op(sign, p.value(a)), p.value(b))
}

func (p *plan) single(n *ir.Node) handle {
	if n.Op == ir.AllReduce {
		return p.startAllReduce(n)
	}
	x := p.value(n.Inputs[0])
	switch n.Op {
	case ir.Sum:
		return p.op("sum.dim_IntList", x, optional{n.Axes}, true, optional{float32Type})
	case ir.ReduceMax:
		return p.op("amax", x, n.Axes, true)
	case ir.ArgMax:
		return p.to(p.op("argmax", x, optional{-1}, true), float32Type)
	case ir.Softmax:
		return p.op("_softmax", x, -1, false)
	case ir.LogSoftmax:
		return p.op("_log_softmax", x, -1, false)
	case ir.Reshape:
		return p.reshape(x, n.Shape...)
	case ir.Broadcast:
		return p.op("expand", x, n.Shape, false)
	case ir.Permute:
		return p.op("permute", x, n.Axes)
	case ir.Slice:
		return p.part(x, n.Inputs[0].Shape, n.Offset, n.Shape)
	case ir.Pad:
		padded := p.zeros(typeOf(n), n.Shape...)
		p.copy(p.part(padded, n.Shape, n.Offset, n.Inputs[0].Shape), x)
		return padded
	case ir.Concat:
		parts := []handle{x}
		for _, other := range n.Inputs[1:] {
			parts = append(parts, p.value(other))
		}
		return p.op("cat", parts, n.Axis)
	case ir.Flip:
		return p.op("flip", x, n.Axes)
	case ir.Reflect, ir.ReflectGrad:
		return p.reflect(n)
	case ir.Gather:
		return p.reshape(p.op("index_select", x, 0, p.indices(n.Inputs[1], n.Inputs[0].Shape[0])), n.Shape...)
	case ir.ScatterAdd:
		return p.scatterAdd(n)
	case ir.MatMul:
		return p.matMul(n)
	case ir.AvgPool, ir.AvgPoolGrad:
		return p.avgPool(n)
	case ir.Conv, ir.ConvGradInput:
		return p.conv(n)
	case ir.ConvGradWeight:
		return p.convGradWeight(n)
	case ir.Unpool:
		return p.unpool(n)
	case ir.UnpoolGrad:
		return p.unpoolGrad(n)
	case ir.Resize, ir.ResizeGrad:
		return p.resize(n)
	case ir.Correlate, ir.CorrelateGradA, ir.CorrelateGradB:
		return p.correlate(n)
	case ir.Sample, ir.SampleGradImage, ir.SampleGradPositions:
		return p.sample(n)
	case ir.Bincount:
		return p.bincount(x, n.Shape[0])
	case ir.Random:
		return p.random(x, n)
	}
	panic(failure{fmt.Errorf("the torch engine cannot run %s", n.Op)})
}

// part is a view of a box within a tensor.
func (p *plan) part(t handle, whole, offset, shape []int) handle {
	for axis, size := range shape {
		if size != whole[axis] {
			t = p.op("narrow", t, axis, offset[axis], size)
		}
	}
	return t
}

// nearestRow rounds down to a whole number from 0 to rows-1. NaN gives 0.
func (p *plan) nearestRow(x handle, rows int) handle {
	return p.op("floor", p.op("fmin", p.op("fmax", x, p.scalar(0, float32Type)), p.scalar(float64(rows-1), float32Type)))
}

func (p *plan) indices(n *ir.Node, rows int) handle {
	return p.to(p.nearestRow(p.reshape(p.value(n), -1), rows), int64Type)
}

func (p *plan) scatterAdd(n *ir.Node) handle {
	shape := []int{ir.Size(n.Inputs[1].Shape), ir.Size(n.Shape[1:])}
	rows := p.op("expand", p.along(p.indices(n.Inputs[1], n.Shape[0]), 0, 2), shape, false)
	return p.reshape(p.op("scatter_add_", p.zeros(float32Type, n.Shape[0], shape[1]), 0, rows, p.reshape(p.value(n.Inputs[0]), shape...)), n.Shape...)
}

// bincount scatters, because libtorch's own bincount waits for the device to learn its size.
// A value that is no bin adds 0 to the nearest.
func (p *plan) bincount(x handle, bins int) handle {
	x = p.reshape(x, -1)
	bin := p.nearestRow(x, bins)
	return p.op("scatter_add_", p.zeros(float32Type, bins), 0, p.to(bin, int64Type), p.to(p.op("eq.Tensor", bin, x), float32Type))
}

// random is [ir.Uniform] in 64-bit integers, cut to 32 bits after each step.
func (p *plan) random(keys handle, n *ir.Node) handle {
	integer := func(value float64) handle { return p.scalar(value, int64Type) }
	low32 := func(h handle) handle { return p.op("bitwise_and.Tensor", h, integer(1<<32-1)) }
	shift := func(h handle, by float64) handle { return p.op("bitwise_right_shift.Tensor", h, integer(by)) }
	xor := func(a, b handle) handle { return p.op("bitwise_xor.Tensor", a, b) }
	// The only addition that the ABI offers is of floats.
	add := func(a, b handle) handle {
		return low32(p.to(p.addScaled(p.to(a, float64Type), p.to(b, float64Type), 1), int64Type))
	}
	mix := func(h handle) handle {
		h = low32(p.op("mul.Tensor", xor(h, shift(h, 16)), integer(0x85ebca6b)))
		h = low32(p.op("mul.Tensor", xor(h, shift(h, 13)), integer(0xc2b2ae35)))
		return xor(h, shift(h, 16))
	}
	a := mix(add(p.op("narrow", keys, 1, 0, 1), integer(float64(n.Salt))))
	b := mix(add(add(p.op("narrow", keys, 1, 1, 1), a), integer(0x9e3779b9)))
	fromOne := p.op("cumsum", p.op("expand", integer(1), []int{ir.Size(n.Shape[1:])}, false), 0, nil)
	bits := shift(mix(xor(mix(add(fromOne, add(a, integer(-1)))), b)), 8)
	return p.reshape(p.op("mul.Tensor", p.to(bits, float32Type), p.scalar(0x1p-24, float32Type)), n.Shape...)
}
