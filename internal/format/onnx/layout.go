package onnx

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// keepsShape reports whether a node has the shape of its first input at every size.
func (t *translator) keepsShape(n *ir.Node) bool {
	return slices.Equal(t.shapes[n], t.shapes[n.Inputs[0]])
}

func (t *translator) reshapeNode(n *ir.Node) value {
	if t.keepsShape(n) {
		return unchanged(t, n)
	}
	return value{t.reshape(t.natural(n.Inputs[0]), t.shapes[n]...), natural(len(n.Shape))}
}

func (t *translator) broadcast(n *ir.Node) value {
	if t.keepsShape(n) {
		return unchanged(t, n)
	}
	x, order := t.operands(n)
	return value{t.op("Expand", x[0], t.sizes(pick(t.shapes[n], order)...)), order}
}

// permute moves nothing.
func (t *translator) permute(n *ir.Node) value {
	x := t.value(n.Inputs[0])
	return value{x.name, places(n.Axes, x.order...)}
}

func (t *translator) slice(n *ir.Node) value {
	if t.keepsShape(n) {
		return unchanged(t, n)
	}
	x := t.value(n.Inputs[0])
	var axes []int
	var starts, ends []*size
	for i, axis := range x.order {
		if length, start := t.shapes[n][axis], t.offsets[n][axis]; length != t.shapes[n.Inputs[0]][axis] {
			axes, starts, ends = append(axes, i), append(starts, start), append(ends, length.with("Add", start))
		}
	}
	return value{t.op("Slice", x.name, t.sizes(starts...), t.sizes(ends...), t.ints(axes...)), x.order}
}

// pad translates Pad and Reflect.
func (t *translator) pad(n *ir.Node) value {
	if t.keepsShape(n) {
		return unchanged(t, n)
	}
	x := t.value(n.Inputs[0])
	mode := map[ir.Op]string{ir.Pad: "constant", ir.Reflect: "reflect"}[n.Op]
	amounts := make([]*size, 2*len(x.order))
	for i, axis := range x.order {
		growth := t.shapes[n][axis].with("Sub", t.shapes[n.Inputs[0]][axis])
		amounts[i] = growth.with("Div", t.one.number(2))
		if n.Op == ir.Pad {
			amounts[i] = t.offsets[n][axis]
		}
		amounts[len(x.order)+i] = growth.with("Sub", amounts[i])
	}
	return value{t.op("Pad", x.name, t.sizes(amounts...), attribute{"mode", mode}), x.order}
}

func (t *translator) concat(n *ir.Node) value {
	x, order := t.operands(n)
	return value{t.op("Concat", append(x, attribute{"axis", slices.Index(order, n.Axis)})...), order}
}

func (t *translator) flip(n *ir.Node) value {
	x := t.value(n.Inputs[0])
	each := func(v int) string { return t.ints(slices.Repeat([]int{v}, len(n.Axes))...) }
	return value{t.op("Slice", x.name, each(-1), each(math.MinInt64), t.ints(places(x.order, n.Axes...)...), each(-1)), x.order}
}

// clamp keeps x from 0 to the last position along an axis, and turns NaN into 0.
func (t *translator) clamp(x, last string) string {
	return t.op("Min", t.op("Where", t.op("Less", t.scalar(0), x), x, t.scalar(0)), last)
}

func (t *translator) rows(indices *ir.Node, rows *size) string {
	return t.cast(t.clamp(t.natural(indices), t.real(rows.plus(-1))), typeInt64)
}

func (t *translator) gather(n *ir.Node) value {
	table := n.Inputs[0]
	return value{t.op("Gather", t.natural(table), t.rows(n.Inputs[1], t.shapes[table][0])), natural(len(n.Shape))}
}

// addAt adds a vector of values at a vector of indices, among zeros.
func (t *translator) addAt(length *size, indices, values string) string {
	return t.op("ScatterElements", t.zeros(length), indices, values, attribute{"reduction", "add"})
}

func (t *translator) flat(x string) string { return t.op("Reshape", x, t.ints(-1)) }

func (t *translator) scatterAdd(n *ir.Node) value {
	shape := t.shapes[n]
	width := t.product(shape[1:]...)
	starts := t.op("Mul", t.op("Reshape", t.rows(n.Inputs[1], shape[0]), t.ints(-1, 1)), t.sizes(width))
	sums := t.addAt(t.product(shape...), t.flat(t.op("Add", starts, t.arange(width))), t.flat(t.natural(n.Inputs[0])))
	return value{t.reshape(sums, shape...), natural(len(shape))}
}

// bincount gives each value a bin, and counts it only if it is that bin's number.
func (t *translator) bincount(n *ir.Node) value {
	x := t.flat(t.value(n.Inputs[0]).name)
	bins := t.shapes[n][0]
	nearest := t.op("Floor", t.clamp(x, t.real(bins.plus(-1))))
	return value{t.addAt(bins, t.cast(nearest, typeInt64), t.cast(t.op("Equal", x, nearest), typeFloat)), natural(1)}
}
