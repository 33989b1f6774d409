package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Reach is a search range: the whole offsets from Left to Right in x and from Up to Down in y, ends included.
// x grows to the right and y downwards, so Reach{-1, 1, -1, 1} is 3×3 about its centre.
type Reach struct {
	Left, Right, Up, Down int
}

// Correlate makes a cost volume, as the correlation layers of FlowNet and PWC-Net do:
// it compares each pixel of a with those of b around it. Both are [batch, H, W, channels].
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
