package torch

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A correlation makes a cost volume: it pairs each pixel of a with a grid of whole pixels of b. To libtorch
// that is an EmbeddingBag, whose operators give it and both gradients without gathering b's channels.
type correlation struct {
	*plan
	pixels, channels     int
	shape                []int    // [batch, H, W, grid height, grid width]
	fractions            []handle // of the shift, x then y
	indices              handle   // the pixel of b at each point of each grid; pixels stands for outside
	offsets, offsetToBag handle   // where each grid begins in indices, and the grid of each index
}

const sumBags = 0

// correlate runs Correlate or either gradient.
func (p *plan) correlate(n *ir.Node) handle {
	c := p.newCorrelation(n)
	first, second := p.rows(n.Inputs[0]), p.rows(n.Inputs[1])
	if n.Op == ir.CorrelateGradB {
		sizes := p.op("expand", p.scalar(float64(ir.Size(c.shape[3:])), int64Type), []int{c.pixels}, false)
		db := p.op("_embedding_bag_dense_backward", second, c.indices, c.offsetToBag, p.contiguous(sizes), c.offsets,
			c.pixels+1, false, sumBags, optional{c.interpolateGrad(first)}, c.pixels)
		return p.reshape(p.op("narrow", db, 0, 0, c.pixels), n.Shape...)
	}
	b := p.op("cat", []handle{second, p.zeros(float32Type, 1, c.channels)}, 0)
	if n.Op == ir.CorrelateGradA {
		return p.reshape(p.ops(4, "_embedding_bag_forward_only", b, c.indices, c.offsets, false, sumBags, false, optional{c.interpolateGrad(first)}, false, -1)[0], n.Shape...)
	}
	return p.reshape(c.interpolate(p.op("_embedding_bag_per_sample_weights_backward", first, b, c.indices, c.offsets, c.offsetToBag, sumBags, -1)), n.Shape...)
}

func (p *plan) newCorrelation(n *ir.Node) *correlation {
	c := &correlation{plan: p, pixels: ir.Size(n.Shape[:3]), channels: n.Inputs[1].Shape[3], shape: slices.Concat(n.Shape[:3], n.Window.Size)}
	number := func(x int) handle { return p.scalar(float64(x), float64Type) }
	multiples := func(count, step, axis int) handle {
		return p.along(p.op("mul.Tensor", p.arange(count), number(step)), axis, len(c.shape))
	}
	var parts [2]handle // of the indices, from x and from y
	for i, stride := range []int{1, n.Shape[2]} {
		axis := 2 - i
		first := p.addScaled(multiples(n.Shape[axis], 1, axis), number(n.Offset[axis-1]), 1)
		if len(n.Inputs) > 2 && i < n.Inputs[2].Shape[3] {
			shift := p.op("unsqueeze", p.op("narrow", p.value(n.Inputs[2]), 3, i, 1), 4)
			shift = p.op("nan_to_num", shift, optional{0x1p30}, optional{0x1p30}, optional{0x1p30})
			whole := p.op("floor", shift)
			first, c.fractions = p.addScaled(first, whole, 1), append(c.fractions, p.addScaled(shift, whole, -1))
			c.shape[axis+2]++
		}
		at := p.addScaled(first, multiples(c.shape[axis+2], 1, axis+2), 1)
		inside := p.op("logical_and", p.op("ge.Tensor", at, number(0)), p.op("lt.Tensor", at, number(n.Shape[axis])))
		parts[i] = p.op("where.self", inside, p.op("mul.Tensor", at, number(stride)), number(c.pixels))
	}
	indices := p.addScaled(parts[0], p.addScaled(parts[1], multiples(n.Shape[0], ir.Size(n.Shape[1:3]), 0), 1), 1)
	c.indices = p.reshape(p.to(p.op("clamp_max_.Tensor", indices, number(c.pixels)), int64Type), -1)
	grids, size := p.to(p.arange(c.pixels), int64Type), ir.Size(c.shape[3:])
	c.offsets = p.op("mul.Tensor", grids, p.scalar(float64(size), int64Type))
	if n.Op != ir.CorrelateGradA {
		c.offsetToBag = p.contiguous(p.reshape(p.op("expand", p.reshape(grids, -1, 1), []int{c.pixels, size}, false), -1))
	}
	return c
}

// interpolate is bilinear within each grid, which takes one off each axis that is shifted.
func (c *correlation) interpolate(grids handle) handle {
	t := c.reshape(grids, c.shape...)
	for i, fraction := range c.fractions {
		axis := 4 - i
		t = c.op("lerp.Tensor", c.op("narrow", t, axis, 0, c.shape[axis]-1), c.op("narrow", t, axis, 1, c.shape[axis]-1), fraction)
	}
	return t
}

// interpolateGrad is the transpose of interpolate.
func (c *correlation) interpolateGrad(dy handle) handle {
	shape := slices.Clone(c.shape)
	for i := range c.fractions {
		shape[4-i]--
	}
	t := c.reshape(dy, shape...)
	for i, fraction := range c.fractions {
		axis := 4 - i
		shape[axis] = 1
		edge := c.zeros(float32Type, shape...)
		shape[axis] = c.shape[axis]
		t = c.op("cat", []handle{edge, t, edge}, axis)
		t = c.op("lerp.Tensor", c.op("narrow", t, axis, 1, shape[axis]), c.op("narrow", t, axis, 0, shape[axis]), fraction)
	}
	return c.contiguous(c.reshape(t, -1))
}
