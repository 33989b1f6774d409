package onnx

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// resizeModes has the attributes of ONNX's Resize for the interpolations that it covers.
var resizeModes = map[ir.Interpolation][]any{
	ir.Nearest:       {attribute{"nearest_mode", "floor"}, attribute{"mode", "nearest"}, coordinates("asymmetric")},
	ir.Linear:        {attribute{"mode", "linear"}, coordinates("half_pixel")},
	ir.LinearAligned: {attribute{"mode", "linear"}, coordinates("align_corners")},
	ir.Cubic:         {attribute{"mode", "cubic"}, coordinates("half_pixel")},
	ir.CubicAligned:  {attribute{"mode", "cubic"}, coordinates("align_corners")},
}

func coordinates(mode string) attribute { return attribute{"coordinate_transformation_mode", mode} }

func (t *translator) resize(n *ir.Node) value {
	if t.keepsShape(n) && (n.Factors == nil || n.Interpolation != ir.Cubic) {
		return unchanged(t, n)
	}
	x, order, mode := t.image(n.Inputs[0]), channelsFirst(len(n.Shape)), n.Interpolation
	in, out := pick(t.shapes[n.Inputs[0]], order), pick(t.shapes[n], order)
	var factors []float32
	for i := range in {
		if factor := out[i].at[0] / in[i].at[0]; slices.Equal(in[i].with("Mul", t.one.number(factor)).at, out[i].at) {
			factors = append(factors, float32(factor))
		}
	}
	whole := n.Factors == nil && len(factors) == len(in)
	if whole && mode.Selects() && (mode != ir.NearestFloat || slices.Max(factors) <= exactNearestFactor) {
		mode = ir.Nearest
	}
	resize := func(args ...any) string {
		return t.op("Resize", slices.Concat([]any{x, ""}, args, resizeModes[mode])...)
	}
	switch {
	case whole && resizeModes[mode] != nil:
		return value{resize(t.floats(factors, len(factors))), order}
	case mode.Selects():
		return value{t.nearest(n, x, in, out), order}
	case resizeModes[mode] == nil:
		return t.resizeByMatrix(n)
	case n.Factors == nil:
		return value{resize("", t.sizes(out...)), order}
	}
	// The factors are rounded up, so that float32 loses no pixel, and any extra pixel is cut off.
	factors = slices.Repeat([]float32{1}, len(in))
	for i, factor := range n.Factors {
		if in[i+2] != out[i+2] || mode == ir.Cubic && factor != 1 {
			factors[i+2] = math.Nextafter32(float32(factor), math.MaxFloat32)
		}
	}
	return value{t.op("Slice", resize(t.floats(factors, len(factors))), t.ints(make([]int, len(out))...), t.sizes(out...)), order}
}

// exactNearestFactor is the largest whole factor up to which float32 always finds the right pixel.
const exactNearestFactor = 40

// step is the distance between two resized pixels along a spatial axis, in the input's pixels.
func (t *translator) step(n *ir.Node, axis int) string {
	if n.Factors != nil {
		return t.scalar(1 / n.Factors[axis-1])
	}
	return t.op("Div", t.real(t.shapes[n.Inputs[0]][axis]), t.real(t.shapes[n][axis]))
}

// nearest does its own arithmetic. Resize divides floats, which can land on another pixel.
func (t *translator) nearest(n *ir.Node, x string, in, out []*size) string {
	for axis := 2; axis < len(in); axis++ {
		if in[axis] == out[axis] {
			continue
		}
		var sources string
		if i := t.arange(out[axis]); n.Interpolation == ir.Nearest {
			sources = t.op("Div", t.op("Mul", i, t.sizes(in[axis])), t.sizes(out[axis]))
		} else {
			position := t.cast(i, typeFloat)
			if n.Interpolation == ir.NearestExact {
				position = t.op("Add", position, t.scalar(0.5))
			}
			sources = t.cast(t.op("Min", t.op("Mul", position, t.step(n, axis-1)), t.real(in[axis].plus(-1))), typeInt64)
		}
		x = t.op("Gather", x, sources, attribute{"axis", axis})
	}
	return x
}

// resizeByMatrix takes each axis last in turn, and multiplies by a matrix of [in, out] that is worked out from the sizes.
// ONNX has no adaptive pooling, and runtimes differ in their antialiasing.
func (t *translator) resizeByMatrix(n *ir.Node) value {
	y := t.value(n.Inputs[0])
	for axis := 1; axis < len(n.Shape)-1; axis++ {
		in, out := t.shapes[n.Inputs[0]][axis], t.shapes[n][axis]
		if in == out {
			continue
		}
		sources, targets := t.op("Unsqueeze", t.arange(in), t.ints(1)), t.arange(out)
		var weights string
		if n.Interpolation == ir.Area {
			// Pixels overlap if each starts before the other ends.
			startsBefore := func(a, b string, aUnit, bUnit *size) string {
				return t.op("Less", t.op("Mul", a, t.sizes(aUnit)), t.op("Mul", t.op("Add", b, t.ints(1)), t.sizes(bUnit)))
			}
			weights = t.cast(t.op("And", startsBefore(sources, targets, out, in), startsBefore(targets, sources, in, out)), typeFloat)
		} else {
			weights = t.antialiasing(n, sources, targets, t.step(n, axis))
		}
		order := append(slices.DeleteFunc(slices.Clone(y.order), func(a int) bool { return a == axis }), axis)
		moved := t.op("Transpose", y.name, attribute{"perm", places(y.order, order...)})
		y = value{t.op("MatMul", moved, t.op("Div", weights, t.op("ReduceSum", weights, t.ints(0)))), order}
	}
	return y
}

// antialiasing is the widened kernel of [ir.ResizeWeights], before it is normalised.
func (t *translator) antialiasing(n *ir.Node, sources, targets, step string) string {
	centre := func(i string) string { return t.op("Add", t.cast(i, typeFloat), t.scalar(0.5)) }
	d := t.op("Div", t.op("Abs", t.op("Sub", centre(sources), t.op("Mul", centre(targets), step))), t.op("Max", step, t.scalar(1)))
	within := func(radius float64) string { return t.op("Relu", t.op("Sub", t.scalar(radius), d)) }
	if n.Interpolation == ir.LinearAntialiased {
		return within(1)
	}
	near := t.op("Add", t.op("Mul", t.op("Sub", t.op("Mul", d, t.scalar(1.5)), t.scalar(2.5)), t.op("Mul", d, d)), t.scalar(1))
	far := t.op("Mul", t.op("Mul", t.op("Sub", d, t.scalar(1)), t.scalar(-0.5)), t.op("Mul", within(2), within(2)))
	return t.op("Where", t.op("Less", d, t.scalar(1)), near, far)
}
