package fusion

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
)

// rewrite expresses as much of a program as pays in operations that loops can compute.
func rewrite(p *ir.Program) *ir.Program {
	p = lower.Decompose(p, func(n *ir.Node) bool {
		switch n.Op {
		case ir.BatchNorm, ir.BatchNormGrad, ir.ArgMax, ir.AdamW:
			return true
		case ir.GroupNorm, ir.GroupNormGrad: // the library's layer norm gives each row a block, which suits only long ones
			const longRow = 128
			return len(n.Axes) > 0 || n.Shape[len(n.Shape)-1] < longRow
		}
		return false
	})
	p = p.Rewrite(func(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
		in := make([]graph.Node, len(inputs))
		for i, x := range inputs {
			in[i] = ir.Wrap[graph.Node](x)
		}
		switch n.Op {
		case ir.Conv, ir.ConvGradInput, ir.ConvGradWeight:
			return convolution(g, n, inputs)
		case ir.Resize, ir.ResizeGrad:
			return repeatPixels(n, in[0])
		case ir.Bincount:
			return ir.Unwrap(bincount(in[0], n.Shape[0]))
		case ir.Correlate, ir.CorrelateGradA, ir.CorrelateGradB:
			return correlate(n, in)
		}
		return nil
	})
	p = lower.Decompose(p, func(n *ir.Node) bool { return n.Op == ir.StopGradient })
	// Only an elementwise loop writes to a variable's own memory, so any other value is copied by one.
	for i, u := range p.Updates {
		if !u.Value.Op.Elementwise() {
			p.Updates[i].Value = u.Value.Graph.Add(ir.Cast, u.Value.Shape, ir.Attr{}, u.Value)
		}
	}
	return p
}

func permute(x *ir.Node, axes []int) *ir.Node {
	shape := make([]int, len(axes))
	for i, axis := range axes {
		shape[i] = x.Shape[axis]
	}
	if ir.Size(x.Shape[1:]) == slices.Max(x.Shape[1:]) { // nothing moves
		return x.Graph.Add(ir.Reshape, shape, ir.Attr{Type: x.Type}, x)
	}
	return x.Graph.Add(ir.Permute, shape, ir.Attr{Type: x.Type, Axes: axes}, x)
}

// convolution gives cuDNN weights in the layout that it wants, and leaves the bias to the next loop.
func convolution(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
	attr, rank := n.Attr, len(n.Shape)
	attr.ChannelsLast = true
	if n.Op == ir.ConvGradWeight {
		gradient := g.Add(n.Op, slices.Concat(n.Shape[:1], n.Shape[2:], n.Shape[1:2]), attr, inputs...)
		return permute(gradient, append([]int{0, rank - 1}, []int{1, 2, 3}[:rank-2]...))
	}
	y := g.Add(n.Op, n.Shape, attr, inputs[0], permute(inputs[1], append([]int{0, 2, 3, 4}[:rank-1], 1)))
	if len(inputs) > 2 {
		return g.Add(ir.Add, n.Shape, ir.Attr{Type: n.Type}, y, inputs[2])
	}
	return y
}

// repeatPixels is nearest-neighbour enlargement by powers of two, or its gradient. For other resizing it gives nil.
func repeatPixels(n *ir.Node, x graph.Node) *ir.Node {
	in, out := ir.ResizeShapes(n)
	if !n.Interpolation.Selects() || n.Factors != nil {
		return nil
	}
	var once, repeated, axes []int
	for axis, size := range in {
		factor := out[axis] / size
		if out[axis]%size != 0 || factor&(factor-1) != 0 {
			return nil
		}
		once, repeated, axes = append(once, size, 1), append(repeated, size, factor), append(axes, 2*axis+1)
	}
	if n.Op == ir.Resize {
		x = graph.Broadcast(graph.Reshape(x, once...), repeated...)
	} else {
		x = graph.Sum(graph.Reshape(x, repeated...), axes...)
	}
	return lower.Cast(ir.Unwrap(graph.Reshape(x, n.Shape...)), n.Type)
}

// counting is first, first+step, ... along one axis of an array of the given rank.
func counting(like graph.Node, count, first, step, axis, rank int) graph.Node {
	values, shape := make([]float32, count), slices.Repeat([]int{1}, rank)
	for i := range values {
		values[i] = float32(first + i*step)
	}
	shape[axis] = count
	return like.Const(values, shape...)
}

// bincount compares each value with each bin, unless there are many: atomic additions to a few addresses take turns.
func bincount(x graph.Node, bins int) graph.Node {
	const fewBins = 2048
	x = graph.Reshape(x, -1)
	if bins <= fewBins {
		return graph.Reshape(graph.Sum(graph.Equal(graph.Reshape(x, -1, 1), counting(x, bins, 0, 1, 1, 2)), 0), bins)
	}
	isBin := graph.Equal(x, graph.Floor(graph.Min(graph.Max(x, x.Scalar(0)), x.Scalar(float64(bins-1)))))
	return graph.ScatterAdd(isBin, x, bins)
}

// correlate makes a cost volume, or either gradient, by gathering a grid of whole pixels of b for each pixel of a.
// Its arrays are [batch, H, W, grid height, grid width, channels]. It gives nil if float32 cannot count the pixels.
func correlate(n *ir.Node, in []graph.Node) *ir.Node {
	const rank, exactlyCounted = 6, 1 << 22
	image, zero := in[1].Shape(), in[0].Scalar(0)
	pixels := ir.Size(image[:3])
	if pixels > exactlyCounted {
		return nil
	}
	perPixel := func(x graph.Node) graph.Node { return graph.Reshape(x, image[0], image[1], image[2], 1, 1, -1) }
	rows, inside := counting(zero, image[0], 0, image[1]*image[2], 0, rank), zero.Scalar(1)
	var fractions []graph.Node // of the shift, x then y
	for i, stride := range []int{1, image[2]} {
		axis, size := 2-i, n.Window.Size[1-i]
		first := counting(zero, image[axis], n.Offset[axis-1], 1, axis, rank)
		if len(in) > 2 && i < in[2].Dim(3) {
			shift, far := perPixel(graph.Slice(in[2], 3, i, i+1)), zero.Scalar(2*exactlyCounted)
			shift = graph.Where(graph.Less(graph.Abs(shift), far), shift, far)
			first, fractions, size = graph.Add(first, graph.Floor(shift)), append(fractions, graph.Sub(shift, graph.Floor(shift))), size+1
		}
		at := graph.Add(first, counting(zero, size, 0, 1, axis+2, rank))
		inside = graph.Mul(inside, graph.Mul(graph.Less(zero.Scalar(-1), at), graph.Less(at, zero.Scalar(float64(image[axis])))))
		rows = graph.Add(rows, graph.Scale(at, float64(stride)))
	}
	rows = graph.Where(inside, rows, zero.Scalar(math.Inf(-1)))
	inside, grid := graph.Less(zero.Scalar(-1), rows), graph.Reshape(rows, rows.Shape()[:rank-1]...)
	gathered := func() graph.Node { return graph.Gather(graph.Reshape(in[1], pixels, -1), grid) }

	if n.Op == ir.Correlate {
		costs := graph.Where(inside, graph.Sum(graph.Mul(perPixel(in[0]), gathered()), -1), zero)
		for i, fraction := range fractions {
			size := costs.Dim(4 - i)
			costs = lerp(graph.Slice(costs, 4-i, 0, size-1), graph.Slice(costs, 4-i, 1, size), fraction)
		}
		return ir.Unwrap(graph.Reshape(costs, n.Shape...))
	}
	weights := graph.Reshape(in[0], slices.Concat(image[:3], n.Window.Size, []int{1})...)
	for i, fraction := range fractions {
		weights = lerp(graph.Pad(weights, 4-i, 0, 1), graph.Pad(weights, 4-i, 1, 0), fraction)
	}
	if n.Op == ir.CorrelateGradA {
		return ir.Unwrap(graph.Reshape(graph.Sum(graph.Where(inside, graph.Mul(weights, gathered()), zero), 3, 4), n.Shape...))
	}
	return ir.Unwrap(graph.Reshape(graph.ScatterAdd(graph.Where(inside, graph.Mul(weights, perPixel(in[1])), zero), grid, pixels), n.Shape...))
}

func lerp(a, b, fraction graph.Node) graph.Node { return graph.MulAdd(graph.Sub(b, a), fraction, a) }
