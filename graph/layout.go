package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Reshape gives the same elements another shape. One size may be -1, for what remains.
func Reshape(x Node, shape ...int) Node {
	sizes := slices.Clone(shape)
	if free := slices.Index(sizes, -1); free >= 0 {
		sizes[free] = 1
		sizes[free] = x.Size() / max(ir.Size(sizes), 1)
	}
	if ir.Size(sizes) != x.Size() {
		x.fail("reshape: shape %v cannot become %v", x.Shape(), shape)
	}
	return rearrange(ir.Reshape, sizes, ir.Attr{}, x)
}

// Broadcast repeats x to fill a shape, like PyTorch's expand.
func Broadcast(x Node, shape ...int) Node {
	if joint, ok := broadcastShapes(x.Shape(), shape); !ok || !slices.Equal(joint, shape) {
		x.fail("broadcast: shape %v cannot become %v", x.Shape(), shape)
	}
	return rearrange(ir.Broadcast, shape, ir.Attr{}, x)
}

// Permute reorders axes: axis i of the result is axes[i] of x.
func Permute(x Node, axes ...int) Node {
	var order, shape []int
	for _, axis := range axes {
		if !slices.Contains(order, x.axis(axis)) {
			order, shape = append(order, x.axis(axis)), append(shape, x.Dim(axis))
		}
	}
	if len(order) != x.Rank() || len(axes) != x.Rank() {
		x.fail("permute: %v does not list each axis of shape %v once", axes, x.Shape())
	}
	return apply(ir.Permute, shape, ir.Attr{Axes: order}, x)
}

// Flip reverses the order along the given axes.
func Flip(x Node, axes ...int) Node {
	axes = x.longAxes(axes)
	if len(axes) == 0 {
		return x
	}
	return apply(ir.Flip, x.Shape(), ir.Attr{Axes: axes}, x)
}

// Slice keeps positions from begin up to, but not including, end along one axis.
func Slice(x Node, axis, begin, end int) Node {
	if begin < 0 || end <= begin || end > x.Dim(axis) {
		x.fail("slice: %d to %d is not within axis %d of shape %v", begin, end, axis, x.Shape())
	}
	shape, offset := x.Shape(), make([]int, x.Rank())
	shape[x.axis(axis)], offset[x.axis(axis)] = end-begin, begin
	return rearrange(ir.Slice, shape, ir.Attr{Offset: offset}, x)
}

// SliceStep is [Slice] that keeps only every step-th position, from begin on.
func SliceStep(x Node, axis, begin, end, step int) Node {
	if step < 1 {
		x.fail("slice: the step %d must be positive", step)
	}
	x, axis = Slice(x, axis, begin, end), x.axis(axis)
	if step == 1 {
		return x
	}
	shape := x.Shape()
	shape[axis] = (end - begin + step - 1) / step
	steps := Reshape(Pad(x, axis, 0, shape[axis]*step-(end-begin)), slices.Insert(slices.Clone(shape), axis+1, step)...)
	return Reshape(Slice(steps, axis+1, 0, 1), shape...)
}

// Pad adds zeros before and after x along one axis.
func Pad(x Node, axis, before, after int) Node {
	if before < 0 || after < 0 {
		x.fail("pad: %d and %d must not be negative", before, after)
	}
	shape, offset := x.Shape(), make([]int, x.Rank())
	shape[x.axis(axis)] += before + after
	offset[x.axis(axis)] = before
	return rearrange(ir.Pad, shape, ir.Attr{Offset: offset}, x)
}

// PadReflect is reflection padding: it extends both ends of each spatial axis by n pixels, mirrored about the
// end pixel, which is not repeated.
func PadReflect(x Node, n int) Node {
	checkSpatial("reflection", x)
	shape := x.Shape()
	for axis := 1; axis < len(shape)-1; axis++ {
		if n < 0 || n >= shape[axis] {
			x.fail("reflection: shape %v has no %d pixels to mirror", x.Shape(), n)
		}
		shape[axis] += 2 * n
	}
	return rearrange(ir.Reflect, shape, ir.Attr{}, x)
}

// PadToMultiple adds zeros at the end of each spatial axis until n divides its size.
func PadToMultiple(x Node, n int) Node {
	if n < 1 {
		x.fail("pad: the multiple %d must be positive", n)
	}
	shape := x.Shape()
	for axis := 1; axis < len(shape)-1; axis++ {
		shape[axis] = (shape[axis] + n - 1) / n * n
	}
	return rearrange(ir.Pad, shape, ir.Attr{Offset: make([]int, x.Rank())}, x)
}

// CropLike cuts the end of each spatial axis of x to the size that like has.
func CropLike(x, like Node) Node {
	shape := x.Shape()
	for axis := 1; axis < len(shape)-1; axis++ {
		if like.Rank() != x.Rank() || like.Dim(axis) > shape[axis] {
			x.fail("crop: shape %v cannot be cut like %v", x.Shape(), like.Shape())
		}
		shape[axis] = like.Dim(axis)
	}
	return rearrange(ir.Slice, shape, ir.Attr{Offset: make([]int, x.Rank())}, x)
}

// Concat concatenates arrays along one axis, like torch.cat.
func Concat(axis int, first Node, rest ...Node) Node {
	axis = first.axis(axis)
	shape := first.Shape()
	for _, x := range rest {
		other := x.Shape()
		if len(other) != len(shape) || !slices.Equal(other[:axis], shape[:axis]) ||
			!slices.Equal(other[axis+1:], shape[axis+1:]) {
			x.fail("concat: shapes %v and %v differ outside axis %d", first.Shape(), other, axis)
		}
		shape[axis] += other[axis]
	}
	return rearrange(ir.Concat, shape, ir.Attr{Axis: axis}, append([]Node{first}, rest...)...)
}

// rearrange applies an operation that does nothing unless it changes the shape.
func rearrange(op ir.Op, shape []int, attr ir.Attr, inputs ...Node) Node {
	if slices.Equal(shape, inputs[0].Shape()) && !inputs[0].verbatim() {
		return inputs[0]
	}
	return apply(op, shape, attr, inputs...)
}
