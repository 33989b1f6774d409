package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Reach is the whole offsets from Left to Right in x and from Up to Down in y, ends included.
// x grows to the right and y downwards, so Reach{-1, 1, -1, 1} is 3×3 about its centre.
type Reach struct {
	Left, Right, Up, Down int
}

// Correlate compares each pixel of a with those of b around it. Both are [batch, H, W, channels].
// The result has one channel for each offset (dx, dy), with dy as the outer loop:
//
//	out[y, x, k] = Σ a[y, x, c] · b[y + shiftY + dy, x + shiftX + dx, c]
//
// b is read bilinearly, and has zeros around it. shift is [batch, H, W, 2] for x and y,
// [batch, H, W, 1] for x alone, or the zero Node. One that is not finite points outside b.
// No gradient flows to it.
func Correlate(a, b, shift Node, r Reach) Node {
	shape := a.Shape()
	if a.Rank() != 4 || !slices.Equal(shape, b.Shape()) {
		a.fail("correlate: shapes %v and %v must both be one [batch, height, width, channels]", shape, b.Shape())
	}
	if r.Right < r.Left || r.Down < r.Up {
		a.fail("correlate: reach %+v has no offsets", r)
	}
	attr := ir.Attr{Offset: []int{r.Up, r.Left}, Window: ir.Window{Size: []int{r.Down - r.Up + 1, r.Right - r.Left + 1}}}
	shape[3] = ir.Size(attr.Window.Size)
	if !shift.Present() {
		return apply(ir.Correlate, shape, attr, a, b)
	}
	if shift.Rank() != 4 || !slices.Equal(shift.Shape()[:3], shape[:3]) || shift.Dim(3) > 2 {
		a.fail("correlate: a shift of shape %v needs one or two channels at each pixel of shape %v", shift.Shape(), a.Shape())
	}
	return apply(ir.Correlate, shape, attr, a, b, StopGradient(shift))
}

// Sample reads an image of [batch, H, W, channels] bilinearly at positions of [batch, h, w, 2],
// giving [batch, h, w, channels]. A position is x then y in pixels, whose centres are whole numbers.
// It is clamped to the image, and NaN counts as 0. On and beyond the border its gradient is 0.
func Sample(image, positions Node) Node {
	if image.Rank() != 4 || positions.Rank() != 4 || positions.Dim(0) != image.Dim(0) || positions.Dim(3) != 2 {
		image.fail("sample: an image of shape %v does not fit positions of shape %v", image.Shape(), positions.Shape())
	}
	return apply(ir.Sample, append(positions.Shape()[:3], image.Dim(3)), ir.Attr{}, image, positions)
}

func correlateGradient(n *ir.Node, i int, dy Node) Node {
	inputs := []Node{dy, wrap(n.Inputs[1-i])}
	if len(n.Inputs) > 2 {
		inputs = append(inputs, wrap(n.Inputs[2]))
	}
	op := ir.CorrelateGradA
	if i == 1 {
		op = ir.CorrelateGradB
	}
	return apply(op, n.Inputs[i].Shape, n.Attr, inputs...)
}

func sampleGradient(n *ir.Node, i int, dy Node) Node {
	image, positions := wrap(n.Inputs[0]), wrap(n.Inputs[1])
	if i == 0 {
		return apply(ir.SampleGradImage, image.Shape(), n.Attr, dy, positions)
	}
	return apply(ir.SampleGradPositions, positions.Shape(), n.Attr, image, positions, dy)
}
