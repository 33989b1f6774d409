package onnx

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

type translation func(*translator, *ir.Node) value

// operations has all that a forward pass can hold.
var operations map[ir.Op]translation

func init() {
	operations = map[ir.Op]translation{
		ir.Var: (*translator).variable, ir.Const: (*translator).constantNode,

		ir.Neg: plain("Neg"), ir.Abs: plain("Abs"), ir.Exp: plain("Exp"), ir.Log: plain("Log"), ir.Sqrt: plain("Sqrt"),
		ir.ReLU: plain("Relu"), ir.Sigmoid: plain("Sigmoid"), ir.Floor: plain("Floor"),
		ir.Sin: plain("Sin"), ir.Cos: plain("Cos"),
		ir.ELU: plain("Elu"), ir.Softplus: plain("Softplus"), ir.Swish: (*translator).swish, ir.GELU: (*translator).gelu,
		ir.Tanh: plain("Tanh"), ir.Hardtanh: (*translator).hardtanh,
		ir.Add: plain("Add"), ir.Sub: plain("Sub"), ir.Mul: plain("Mul"), ir.Div: plain("Div"),
		ir.Max: plain("Max"), ir.Min: plain("Min"),
		ir.Less: (*translator).compare, ir.Equal: (*translator).compare, ir.MulAdd: (*translator).mulAdd, ir.Where: (*translator).where,

		ir.Sum: reduction("ReduceSum"), ir.ReduceMax: reduction("ReduceMax"), ir.ArgMax: (*translator).argMax,
		ir.Softmax: alongChannels("Softmax"), ir.LogSoftmax: alongChannels("LogSoftmax"),

		ir.Reshape: (*translator).reshapeNode, ir.Broadcast: (*translator).broadcast, ir.Permute: (*translator).permute,
		ir.Slice: (*translator).slice, ir.Pad: (*translator).pad, ir.Reflect: (*translator).pad,
		ir.Concat: (*translator).concat, ir.Flip: (*translator).flip,
		ir.Gather: (*translator).gather, ir.ScatterAdd: (*translator).scatterAdd, ir.Bincount: (*translator).bincount,

		ir.MatMul: (*translator).matMul, ir.Attention: (*translator).attention,
		ir.Conv: convolution("Conv"), ir.ConvGradInput: convolution("ConvTranspose"),
		ir.MaxPool: (*translator).maxPool, ir.Unpool: (*translator).unpool, ir.AvgPool: (*translator).avgPool,
		ir.BatchNorm: (*translator).batchNorm, ir.GroupNorm: (*translator).groupNorm,
		ir.Resize: (*translator).resize, ir.Correlate: (*translator).correlate, ir.Sample: (*translator).sample,

		ir.Random: (*translator).random, ir.AllReduce: unchanged, ir.StopGradient: unchanged, ir.Pick: (*translator).result,
	}
}

func unchanged(t *translator, n *ir.Node) value { return t.value(n.Inputs[0]) }

// result translates a Pick. An operation that gives several stands for its first.
func (t *translator) result(n *ir.Node) value {
	if n.Output > 0 && n.Inputs[0].Op == ir.BatchNorm {
		mean, variance := t.moments(n.Inputs[0].Inputs[0])
		return value{[]string{mean, variance}[n.Output-1], natural(1)}
	}
	return unchanged(t, n)
}

func (t *translator) variable(n *ir.Node) value {
	w, found := t.weights[n.Name]
	if !found || !slices.Equal(w.Shape, n.Shape) ||
		slices.ContainsFunc(t.shapes[n], func(s *size) bool { return !s.constant() }) {
		fail(n, "there are no weights of this size for %s", n.Name)
	}
	t.builder.weights = append(t.builder.weights, weight{n.Name, w})
	t.described[n.Name] = true
	return value{n.Name, natural(len(n.Shape))}
}

// constantNode translates a constant, which may depend on the sizes.
func (t *translator) constantNode(n *ir.Node) value {
	r, shape := t.records[n], t.shapes[n]
	switch {
	case !r.varies:
		return value{t.floats(n.Values, n.Shape...), natural(len(shape))}
	case r.counts:
		return value{t.reshape(t.cast(t.arange(t.product(shape...)), typeFloat), shape...), natural(len(shape))}
	case len(shape) == 0:
		return value{t.element(n, r.values[0]), nil}
	}
	args := []any{attribute{"axis", 0}}
	for _, at := range r.values {
		args = append(args, t.op("Unsqueeze", t.element(n, at), t.ints(0)))
	}
	return value{t.reshape(t.op("Concat", args...), shape...), natural(len(shape))}
}

// element gives a scalar that has some values in the probes.
func (t *translator) element(n *ir.Node, at []float32) string {
	if slices.Min(at) == slices.Max(at) {
		return t.scalar(float64(at[0]))
	}
	r := t.explainReal(at)
	if r == nil {
		fail(n, "no formula was found for a constant that depends on the size")
	}
	x := t.real(r.top)
	if float32(r.scale) != 1 {
		x = t.op("Mul", x, t.scalar(r.scale))
	}
	if !r.bottom.is(1) {
		x = t.op("Div", x, t.real(r.bottom))
	}
	if r.offset != 0 {
		x = t.op("Add", x, t.scalar(r.offset))
	}
	return x
}

// operands gives all of a node's inputs in one order.
func (t *translator) operands(n *ir.Node) (names []any, order []int) {
	order = t.commonOrder(n)
	for _, x := range n.Inputs {
		names = append(names, t.as(x, order))
	}
	return names, order
}

func plain(kind string) translation {
	return func(t *translator, n *ir.Node) value {
		x, order := t.operands(n)
		return value{t.op(kind, x...), order}
	}
}

func (t *translator) swish(n *ir.Node) value {
	x := t.value(n.Inputs[0])
	return value{t.op("Mul", x.name, t.op("Sigmoid", x.name)), x.order}
}

func (t *translator) hardtanh(n *ir.Node) value {
	x := t.value(n.Inputs[0])
	return value{t.op("Clip", x.name, t.scalar(n.Low), t.scalar(n.High)), x.order}
}

// gelu is spelt as PyTorch spells it, which is the form that runtimes fuse.
func (t *translator) gelu(n *ir.Node) value {
	x := t.value(n.Inputs[0])
	twice := t.op("Add", t.op("Erf", t.op("Div", x.name, t.scalar(math.Sqrt2))), t.scalar(1))
	return value{t.op("Mul", t.op("Mul", x.name, twice), t.scalar(0.5)), x.order}
}

var comparisons = map[ir.Op]string{ir.Less: "Less", ir.Equal: "Equal"}

// boolean gives a node as booleans.
func (t *translator) boolean(n *ir.Node, order []int) string {
	if kind := comparisons[n.Op]; kind != "" {
		return t.op(kind, t.as(n.Inputs[0], order), t.as(n.Inputs[1], order))
	}
	return t.cast(t.as(n, order), typeBool)
}

func (t *translator) compare(n *ir.Node) value {
	order := t.commonOrder(n)
	return value{t.cast(t.boolean(n, order), typeFloat), order}
}

func (t *translator) where(n *ir.Node) value {
	order := t.commonOrder(n)
	return value{t.op("Where", t.boolean(n.Inputs[0], order), t.as(n.Inputs[1], order), t.as(n.Inputs[2], order)), order}
}

func (t *translator) mulAdd(n *ir.Node) value {
	if n.NormAffine {
		return t.evalBatchNorm(n)
	}
	x, order := t.operands(n)
	return value{t.op("Add", t.op("Mul", x[0], x[1]), x[2]), order}
}

func reduction(kind string) translation {
	return func(t *translator, n *ir.Node) value {
		x := t.value(n.Inputs[0])
		return value{t.op(kind, x.name, t.ints(places(x.order, n.Axes...)...)), x.order}
	}
}

func alongChannels(kind string) translation {
	return func(t *translator, n *ir.Node) value {
		x := t.value(n.Inputs[0])
		return value{t.op(kind, x.name, attribute{"axis", slices.Index(x.order, len(n.Shape)-1)}), x.order}
	}
}

func (t *translator) argMax(n *ir.Node) value {
	v := alongChannels("ArgMax")(t, n)
	return value{t.cast(v.name, typeFloat), v.order}
}

// random spells out [ir.Uniform] in int64, so that equal keys give Stipple's own numbers.
func (t *translator) random(n *ir.Node) value {
	low := func(x string) string { return t.op("BitwiseAnd", x, t.ints(math.MaxUint32)) }
	fold := func(x string, bits int) string { return t.op("BitwiseXor", x, t.op("Div", x, t.ints(1<<bits))) }
	mix := func(x string) string {
		// The factors are taken as negative, so that no product overflows.
		x = low(t.op("Mul", fold(low(x), 16), t.ints(0x85ebca6b-1<<32)))
		return fold(low(t.op("Mul", fold(x, 13), t.ints(0xc2b2ae35-1<<32))), 16)
	}
	key := func(i int) string {
		return t.op("Gather", t.cast(t.natural(n.Inputs[0]), typeInt64), t.ints(i), attribute{"axis", 1})
	}
	a := mix(t.op("Add", key(0), t.ints(int(n.Salt))))
	b := mix(t.op("Add", t.op("Add", key(1), a), t.ints(0x9e3779b9)))
	bits := mix(t.op("BitwiseXor", mix(t.op("Add", t.arange(t.product(t.shapes[n][1:]...)), a)), b))
	uniform := t.op("Div", t.cast(t.op("Div", bits, t.ints(1<<8)), typeFloat), t.scalar(1<<24))
	return value{t.reshape(uniform, t.shapes[n]...), natural(len(n.Shape))}
}
