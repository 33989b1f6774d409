package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Activations whose values are bfloat16 are stored as that, in narrow buffers, and widened in the cache. It changes no result.

// chooseNarrow finds the nodes whose values are bfloat16, and whose users can all read them as that.
func chooseNarrow(nodes []*ir.Node, chains map[*ir.Node]chain) map[*ir.Node]bool {
	narrow := map[*ir.Node]bool{}
	for _, n := range nodes {
		narrow[n] = keepsBF16(n, narrow) && (chains[n] == nil || !runsDepthwise(chains[n][0]))
	}
	needsWide := map[*ir.Node]bool{}
	for _, n := range slices.Backward(nodes) {
		narrow[n] = narrow[n] && !needsWide[n]
		for i, x := range n.Inputs {
			aliases := n.Op == ir.Reshape || n.Op == ir.Slice || n.Op == ir.Pick
			needsWide[x] = needsWide[x] || aliases && needsWide[n] || !aliases && !readsNarrow(n, i)
		}
	}
	return narrow
}

// keepsBF16 reports whether all of a node's values are bfloat16, given which earlier nodes' are.
func keepsBF16(n *ir.Node, exact map[*ir.Node]bool) bool {
	const wholeNumbers = 256 // that bfloat16 holds, for a max pool's indices
	switch n.Op {
	case ir.Cast, ir.Conv, ir.ConvGradInput, ir.MatMul:
		return n.Type == ir.BFloat16
	case ir.Gate:
		return exact[n.Inputs[1]]
	case ir.MaxPool:
		return exact[n.Inputs[0]] && ir.Size(n.Window.Size) <= wholeNumbers
	case ir.Unpool: // unless it adds up overlapping windows
		return exact[n.Inputs[0]] && slices.Equal(n.Window.Size, n.Window.Stride) && slices.Max(n.Window.Dilation) == 1
	case ir.ReLU, ir.Reshape, ir.Slice, ir.Pick, ir.Pad, ir.UnpoolGrad:
		return exact[n.Inputs[0]]
	case ir.Concat:
		return !slices.ContainsFunc(n.Inputs, func(x *ir.Node) bool { return !exact[x] })
	}
	return false
}

// readsNarrow reports whether a node's steps read an input as it is stored. Others would need a wide copy.
func readsNarrow(n *ir.Node, input int) bool {
	switch n.Op {
	case ir.Conv, ir.ConvGradInput:
		return input == 0 && !runsDepthwise(n)
	case ir.ConvGradWeight:
		return !runsDepthwise(n)
	case ir.MatMul:
		return input < 2
	case ir.Sum, ir.ReduceMax, ir.Pad, ir.Concat, ir.AllReduce, ir.MaxPool, ir.Unpool, ir.UnpoolGrad:
		return true
	}
	return n.Op.Elementwise()
}

// storage returns a new array for a node's value. It is narrow only if its rows are whole vectors, since the rest is slow.
func (c *compiler) storage(n *ir.Node) view {
	v := c.allocate(n.Shape...)
	v.narrow = c.narrow[n] && len(n.Shape) > 1 && n.Shape[len(n.Shape)-1]%lineFloats == 0
	return v
}

// widened returns a view's values as float32.
func (c *compiler) widened(v view) view {
	if !v.narrow {
		return v
	}
	wide := c.allocate(v.shape...)
	c.copyView(wide, v)
	return wide
}

// floats is the memory that a buffer takes.
func (b *buffer) floats() int {
	if b.narrow {
		return ceilDiv(b.size, 2)
	}
	return b.size
}

// pairs presents a narrow view as floats that each hold two neighbours along the last axis, which is how a bfloat16 GEMM takes them.
func (v view) pairs() (_ view, ok bool) {
	last := len(v.shape) - 1
	ok = v.narrow && v.start%2 == 0 && v.shape[last]%2 == 0 && v.strides[last] == 1
	v.start, v.shape, v.strides = v.start/2, slices.Clone(v.shape), slices.Clone(v.strides)
	v.shape[last] /= 2
	for axis, stride := range v.strides[:last] {
		ok, v.strides[axis] = ok && stride%2 == 0, stride/2
	}
	return v, ok
}

// load copies rows × cols from an offset in a buffer of either kind, with any strides, to the rows of dst.
func (w *worker) load(dst []float32, dstRow int, b *buffer, offset, row, col, rows, cols int) {
	switch {
	case !b.narrow:
		w.move(dst, dstRow, 1, b.data[offset:], row, col, rows, cols)
	case col == 1 && row == cols && dstRow == cols:
		w.Widen(dst, 0, kernel.AsBF16(b.data)[offset:], 0, 1, rows*cols)
	case col == 1:
		w.Widen(dst, dstRow, kernel.AsBF16(b.data)[offset:], row, rows, cols)
	default:
		for r := range rows {
			w.Widen(dst[r*dstRow:], 1, kernel.AsBF16(b.data)[offset+r*row:], col, cols, 1)
		}
	}
}

// store undoes load.
func (w *worker) store(b *buffer, offset, row, col int, src []float32, srcRow, rows, cols int) {
	switch {
	case !b.narrow:
		w.move(b.data[offset:], row, col, src, srcRow, 1, rows, cols)
	case col == 1 && row == cols && srcRow == cols:
		w.Narrow(kernel.AsBF16(b.data)[offset:], 0, src, 0, 1, rows*cols)
	case col == 1:
		w.Narrow(kernel.AsBF16(b.data)[offset:], row, src, srcRow, rows, cols)
	default:
		for r := range rows {
			w.Narrow(kernel.AsBF16(b.data)[offset+r*row:], col, src[r*srcRow:], 1, cols, 1)
		}
	}
}
