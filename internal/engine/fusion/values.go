package fusion

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/ir"
)

var typeNames = [...]string{ir.Float32: "float", ir.BFloat16: "bf16", ir.Float16: "fp16"}

func bytesOf(n *ir.Node) int {
	if n.Type == ir.Float32 {
		return 4
	}
	return 2
}

// formulas take the inputs, and then Low and High.
var formulas = map[ir.Op]string{
	ir.Neg: "-%[1]s", ir.Abs: "fabsf(%[1]s)", ir.Exp: "expf(%[1]s)", ir.Log: "logf(%[1]s)", ir.Sqrt: "sqrtf(%[1]s)",
	ir.Floor: "floorf(%[1]s)", ir.Sin: "sinf(%[1]s)", ir.Cos: "cosf(%[1]s)", ir.Tanh: "tanhf(%[1]s)",

	ir.ReLU: "%[1]s < 0 ? 0 : %[1]s", ir.Gate: "%[1]s <= 0 ? 0 : %[2]s", ir.Sigmoid: "sigmoid(%[1]s)",
	ir.ELU: "%[1]s > 0 ? %[1]s : expm1f(%[1]s)", ir.Softplus: "maximum(%[1]s, 0) + log1pf(expf(-fabsf(%[1]s)))",
	ir.Swish: "%[1]s * sigmoid(%[1]s)", ir.SwishGrad: "swishGrad(%[1]s, %[2]s)",
	ir.GELU: "%[1]s * normalCDF(%[1]s)", ir.GELUGrad: "geluGrad(%[1]s, %[2]s)",
	ir.Hardtanh: "minimum(maximum(%[1]s, %[2]s), %[3]s)", ir.HardtanhGrad: "%[1]s <= %[3]s || %[1]s >= %[4]s ? 0 : %[2]s",

	ir.Add: "%[1]s + %[2]s", ir.Sub: "%[1]s - %[2]s", ir.Mul: "%[1]s * %[2]s", ir.Div: "%[1]s / %[2]s",
	ir.Max: "maximum(%[1]s, %[2]s)", ir.Min: "minimum(%[1]s, %[2]s)", ir.Less: "%[1]s < %[2]s", ir.Equal: "%[1]s == %[2]s",
	ir.MulAdd: "fmaf(%[1]s, %[2]s, %[3]s)", ir.Where: "%[1]s != 0 ? %[2]s : %[3]s",
}

func literal(x float32) value {
	if x-x != 0 {
		return value{code: fmt.Sprintf("fromBits(%#xu)", math.Float32bits(x))}
	}
	return value{code: "(" + strconv.FormatFloat(float64(x), 'e', -1, 32) + "f)"}
}

// element gives a node's value at an index. Where the mask is false, it touches no memory and the value means nothing.
func (b *body) element(n *ir.Node, at index, mask value) value {
	if isLiteral(n) {
		return literal(n.Values[0])
	}
	key := request{n, at.value().code, mask}
	v, known := b.elements[key]
	switch {
	case known:
	case b.inline[n] || b.loop.stores(n):
		v = b.compute(n, place{at, n.Shape}, mask)
	default:
		v = b.load(n, at, mask)
	}
	b.elements[key] = v
	return v
}

type request struct {
	node *ir.Node
	at   string
	mask value
}

func (b *body) compute(n *ir.Node, p place, mask value) value {
	if n.Op.Elementwise() {
		return b.elementwise(n, p, mask)
	}
	x, at := n.Inputs[0], p.index
	switch n.Op {
	case ir.Broadcast:
		at = b.broadcast(p, x.Shape)
	case ir.Permute:
		sizes, strides := axesOf(x.Shape, n.Axes)
		at = b.spread(at, sizes, strides)
	case ir.Slice:
		at = b.onEachAxis(p, x.Shape, func(axis int, c index) index { return c.shifted(n.Offset[axis]) })
	case ir.Pad:
		at = b.onEachAxis(p, x.Shape, func(axis int, c index) index {
			mask = b.within(mask, c.shifted(-n.Offset[axis]), x.Shape[axis])
			return c.shifted(-n.Offset[axis])
		})
		return b.zeroOutside(x, at, mask)
	case ir.Flip:
		for _, axis := range n.Axes {
			p = b.along(p, axis, x.Shape[axis], func(c index) index { return c.times(-1).shifted(x.Shape[axis] - 1) })
		}
		at = p.index
	case ir.Reflect:
		at = b.onEachAxis(p, x.Shape, func(axis int, c index) index {
			size := x.Shape[axis]
			return ranging(b.define("I", "reflect<I>(%s, %d)", c.shifted((size-n.Shape[axis])/2).value(), size), size)
		})
	case ir.Gather:
		at = b.indexed(at, n.Inputs[1], x.Shape, mask)
	case ir.Random:
		sample, number := b.divide(at, ir.Size(n.Shape[1:]))
		return b.define("float", "uniform(%s, %s, %du, %s)", b.element(x, sample.times(2), mask), b.element(x, sample.times(2).shifted(1), mask), n.Salt, number.value())
	case ir.Sum, ir.ReduceMax:
		return b.shortReduction(n, p, mask)
	case ir.AvgPool, ir.AvgPoolGrad:
		return b.rounded(n, b.define("float", "%s / %d", b.windowSum(n, p, 1, mask), ir.Size(n.Window.Size)))
	}
	return b.element(x, at, mask)
}

func (b *body) elementwise(n *ir.Node, p place, mask value) value {
	var operands []any
	for _, x := range n.Inputs {
		operands = append(operands, b.element(x, b.broadcast(p, x.Shape), mask))
	}
	if n.Op == ir.Cast {
		return b.rounded(n, operands[0].(value))
	}
	v := b.define("float", formulas[n.Op], append(operands, literal(float32(n.Low)), literal(float32(n.High)))...)
	if n.Op == ir.ReLU || n.Op == ir.Gate {
		return v
	}
	return b.rounded(n, v)
}

func (b *body) rounded(n *ir.Node, v value) value {
	if n.Type == ir.Float32 {
		return v
	}
	return b.define("float", "roundTo<%s>(%s)", typeNames[n.Type], v)
}

func (b *body) zeroOutside(x *ir.Node, at index, mask value) value {
	if mask.code == "" {
		return b.element(x, at, mask)
	}
	return b.define("float", "%s ? %s : 0", mask, b.element(x, at, mask))
}

// indexed takes an element of [indices..., row...] to that of a table of [rows, row...].
func (b *body) indexed(at index, indices *ir.Node, table []int, mask value) index {
	width := ir.Size(table[1:])
	which, inner := b.divide(at, width)
	row := b.define("I", "nearestRow<I>(%s, %d)", b.element(indices, which, mask), table[0])
	return ranging(row, table[0]).times(width).plus(inner)
}

func (b *body) shortReduction(n *ir.Node, p place, mask value) (total value) {
	x, formula := n.Inputs[0], formulas[ir.Add]
	if n.Op == ir.ReduceMax {
		formula = formulas[ir.Max]
	}
	first := b.onEachAxis(p, x.Shape, func(int, index) index { return index{} })
	sizes, strides := axesOf(x.Shape, slices.Sorted(slices.Values(n.Axes)))
	for i := range terms(n) {
		v := b.element(x, first.plus(b.spread(index{constant: i}, sizes, strides)), mask)
		if i > 0 {
			v = b.define("float", formula, total, v)
		}
		total = v
	}
	return total
}

// windowSum adds the elements that AvgPool or its gradient takes, along the axes from axis on.
func (b *body) windowSum(n *ir.Node, p place, axis int, mask value) (total value) {
	x, w := n.Inputs[0], n.Window
	if axis > len(w.Size) {
		return b.zeroOutside(x, p.index, mask)
	}
	for tap := range w.Size[axis-1] {
		stride, offset, inside := w.Stride[axis-1], tap-w.Pad[axis-1], mask
		moved := b.along(p, axis, x.Shape[axis], func(c index) index {
			if n.Op == ir.AvgPool {
				c = c.times(stride).shifted(offset)
			} else {
				window, remainder := b.divide(c.shifted(-offset), stride)
				c, inside = window, b.within(inside, remainder, 1)
			}
			inside = b.within(inside, c, x.Shape[axis])
			return c
		})
		v := b.windowSum(n, moved, axis+1, inside)
		if tap > 0 {
			v = b.define("float", formulas[ir.Add], total, v)
		}
		total = v
	}
	return total
}
