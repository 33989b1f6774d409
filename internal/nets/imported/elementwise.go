package imported

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
)

// largeTable is the size from which a floating-point constant that broadcasting makes, such as Swin's mask, is left to the engine.
const largeTable = 1 << 16

// pointwise broadcasts arrays and combines them: on the host if all are folded, and otherwise as nodes.
func pointwise(k kind, host func(x []float64) float64, device func(x []graph.Node) graph.Node, arrays ...*array) *array {
	t, shape := arrays[0].tracer, jointShape(arrays...)
	if ir.Size(shape) == 0 {
		return t.full(0, shape...).as(k)
	}
	operands, largest := make([]*array, len(arrays)), 0
	for i, a := range arrays {
		operands[i] = a.ranked(len(shape))
		if a.folded() {
			operands[i], largest = a.expand(shape), max(largest, ir.Size(a.core()))
		}
	}
	if allFolded(operands) {
		if core := jointCore(operands); k != floating || ir.Size(core) <= max(largest, largeTable) {
			x := make([]float64, len(operands))
			return t.fold(core, k, func(at []int) float64 {
				for i, a := range operands {
					x[i] = a.at(at)
				}
				return host(x)
			}).expand(shape)
		}
	}
	order, nodes := commonOrder(operands), make([]graph.Node, len(operands))
	for i, a := range operands {
		if arrays[i].rank() == 0 {
			nodes[i] = arrays[i].unbroadcast(nil)
		} else {
			nodes[i] = a.unbroadcast(order)
		}
	}
	y := device(nodes)
	if whole := permuted(shape, order); !slices.Equal(y.Shape(), whole) || slices.ContainsFunc(arrays, isBroadcast) {
		y = graph.Broadcast(y, whole...)
	}
	return t.wrap(y, order).as(k)
}

// isBroadcast reports whether a constant has axes along which it is broadcast, whatever their sizes.
func isBroadcast(a *array) bool { return a.folded() && slices.Contains(a.strides, 0) }

func (a *array) unary(k kind, host func(float64) float64, device func(graph.Node) graph.Node) *array {
	if !a.folded() {
		return a.with(device(a.node)).as(k)
	}
	return pointwise(k, func(x []float64) float64 { return host(x[0]) }, nil, a)
}

func (a *array) binary(b *array, k kind, host func(a, b float64) float64, device func(a, b graph.Node) graph.Node) *array {
	return pointwise(k, func(x []float64) float64 { return host(x[0], x[1]) }, func(x []graph.Node) graph.Node { return device(x[0], x[1]) }, a, b)
}

// promoted is [array.binary] for a result of the wider of the two kinds.
func (a *array) promoted(b *array, name string, device func(a, b graph.Node) graph.Node) *array {
	return a.binary(b, max(a.kind, b.kind), arithmetic[name], device)
}

func (a *array) add(b *array) *array {
	if a.kind == boolean && b.kind == boolean {
		return a.max(b)
	}
	return a.promoted(b, "add", graph.Add)
}

func (a *array) sub(b *array) *array   { return a.promoted(b, "sub", graph.Sub) }
func (a *array) mul(b *array) *array   { return a.promoted(b, "mul", graph.Mul) }
func (a *array) max(b *array) *array   { return a.promoted(b, "max", graph.Max) }
func (a *array) min(b *array) *array   { return a.promoted(b, "min", graph.Min) }
func (a *array) div(b *array) *array   { return a.binary(b, floating, arithmetic["truediv"], graph.Div) }
func (a *array) less(b *array) *array  { return a.binary(b, boolean, arithmetic["lt"], graph.Less) }
func (a *array) equal(b *array) *array { return a.binary(b, boolean, arithmetic["eq"], graph.Equal) }

func (a *array) not() *array                 { return a.equal(a.full(0)) }
func (a *array) scale(factor float64) *array { return a.mul(a.full(factor)) }
func (a *array) shift(offset float64) *array { return a.add(a.full(offset)) }

func (a *array) neg() *array   { return a.unary(a.kind, functions["neg"], graph.Neg) }
func (a *array) abs() *array   { return a.unary(a.kind, math.Abs, graph.Abs) }
func (a *array) floor() *array { return a.unary(a.kind, math.Floor, graph.Floor) }
func (a *array) exp() *array   { return a.unary(floating, math.Exp, graph.Exp) }
func (a *array) log() *array   { return a.unary(floating, math.Log, graph.Log) }
func (a *array) sqrt() *array  { return a.unary(floating, math.Sqrt, graph.Sqrt) }

func (a *array) sign() *array {
	return a.full(0).less(a).as(integer).sub(a.less(a.full(0))).as(a.kind)
}

func (a *array) trunc() *array { return a.abs().floor().mul(a.sign()) }

// floorDiv divides in double precision on the host, so that integers come out exactly.
func (a *array) floorDiv(b *array) *array {
	return a.promoted(b, "floordiv", func(a, b graph.Node) graph.Node { return graph.Floor(graph.Div(a, b)) })
}

func where(condition, yes, no *array) *array {
	host := func(x []float64) float64 {
		if x[0] != 0 {
			return x[1]
		}
		return x[2]
	}
	return pointwise(max(yes.kind, no.kind), host, func(x []graph.Node) graph.Node { return graph.Where(x[0], x[1], x[2]) }, condition, yes, no)
}

// cast converts values to a kind, as Tensor.to does.
func (a *array) cast(k kind) *array {
	switch {
	case k >= a.kind:
		return a.as(k)
	case k == boolean:
		return a.not().not()
	}
	return a.trunc().as(k)
}

// clamp passes the whole gradient at a bound, as torch.clamp does. Either bound may be nil.
func (a *array) clamp(low, high *array) *array {
	if low != nil {
		a = where(a.less(low), low, a)
	}
	if high != nil {
		a = where(high.less(a), high, a)
	}
	return a
}

func (a *array) pow(b *array) *array {
	if a.folded() && b.folded() {
		return a.promoted(b, "pow", func(a, b graph.Node) graph.Node { return graph.Exp(graph.Mul(b, graph.Log(a))) })
	}
	if b.folded() && b.rank() == 0 {
		switch p := b.values[0]; {
		case p == 0:
			return a.full(1, a.shape...)
		case p < 0:
			return a.full(1).div(a.pow(b.neg()))
		case p == 0.5:
			return a.sqrt()
		case p == 1:
			return a
		case p == math.Floor(p) && p <= 16: // also right for a negative base
			return a.mul(a.pow(a.full(p - 1)))
		}
	}
	zero := a.equal(a.full(0))
	return where(zero, b.not().as(floating), where(zero, a.full(1), a).log().mul(b).exp())
}
