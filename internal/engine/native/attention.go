package native

import (
	"math"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// FlashAttention (Dao et al., 2022): a panel of queries goes through the keys, a block at a time, with the
// online softmax of Milakov and Gimelshein (2018), and the backward pass recomputes the logits. These are
// held as [keys, queries], so that whatever belongs to a query lies along the vectors' lanes.

const keysPerBlock = 96

// An attention's arrays are [batch, heads, tokens, width], and their last stride is 1.
type attention struct {
	q, k, v, y    view
	negLogSumExp  view // [batch × heads, queries]: minus the log-sum-exp of each query's logits
	scale         []float32
	items         int // heads of all samples
	queries, keys int
	width, out    int
}

// byHead presents [batch, tokens..., heads, width] as an attention's array.
func (c *compiler) byHead(n *ir.Node) view {
	return c.widened(c.reshaped(n, tokenShape(n.Shape)...)).permute([]int{0, 2, 1, 3})
}

// packedByHead is for an array that is read again and again. In place, a head's rows lie so far apart that they share a few sets of the cache.
func (c *compiler) packedByHead(n *ir.Node) view {
	v := c.reshaped(n, tokenShape(n.Shape)...).permute([]int{0, 2, 1, 3})
	if v.shape[2] <= 2*panel {
		return c.byHead(n)
	}
	packed := c.allocate(v.shape...)
	c.copyView(packed, v)
	return packed
}

// newByHead returns a new array, and the same as an attention's.
func (c *compiler) newByHead(shape []int) (array, byHead view) {
	array = c.allocate(shape...)
	return array, denseView(array.buffer, tokenShape(shape)).permute([]int{0, 2, 1, 3})
}

func tokenShape(shape []int) []int {
	heads := len(shape) - 2
	return []int{shape[0], ir.Size(shape[1:heads]), shape[heads], shape[heads+1]}
}

func (c *compiler) newAttention(n *ir.Node, q view) *attention {
	a := &attention{q: q, k: c.packedByHead(n.Inputs[1]), v: c.packedByHead(n.Inputs[2]), scale: []float32{float32(n.Scale)}}
	a.items, a.queries, a.keys, a.width, a.out = ir.Size(a.q.shape[:2]), a.q.shape[2], a.k.shape[2], a.q.shape[3], a.v.shape[3]
	return a
}

// A workspace hands out a task's scratch as matrices with one column for each query.
type workspace struct {
	*worker
	queries block
	used    int
	spare   []float32 // as large as any other matrix
}

func (a *attention) spareRows() int { return max(keysPerBlock, a.width, a.out+1) }

// scratch is enough for either direction.
func (a *attention) scratch() int {
	return (a.spareRows() + keysPerBlock + a.width + a.out + 3) * panel
}

func (a *attention) workspace(w *worker, queries block) workspace {
	s := workspace{worker: w, queries: queries}
	s.spare = s.take(a.spareRows())
	return s
}

func (s *workspace) take(rows int) []float32 {
	s.used += rows * panel
	return s.scratch[s.used-rows*panel:][:rows*s.queries.size]
}

// transposed takes the queries' rows of m as columns.
func (s *workspace) transposed(m matrix, width int) []float32 {
	t := s.take(width)
	s.Transpose(t, s.queries.size, m.from(s.queries.begin, 0), m.row, width, s.queries.size)
	return t
}

func (s *workspace) scale(t, factor []float32) {
	s.Fill(s.spare, 0, 1, len(t), factor)
	s.Maps[kernel.Mul](t, t, s.spare, nil)
}

// eachRow combines every row of t with one row.
func (s *workspace) eachRow(op kernel.RowOp, t, row []float32) {
	n := s.queries.size
	s.Rows(op, t, n, row, 0, len(t)/n, n)
}

// columnMaxima returns one row, which lies in the spare matrix.
func (s *workspace) columnMaxima(t []float32) []float32 {
	n := s.queries.size
	half := ceilDiv(len(t)/n, 2)
	s.Maps[kernel.Max](s.spare[:half*n], t, t[len(t)-half*n:], nil)
	s.foldRows(kernel.Max, s.spare, half, n)
	return s.spare[:n]
}

// products sets t to some rows of m times the columns, plus a row that may be nil.
func (s *workspace) products(t []float32, m matrix, rows block, columns, plus []float32) []float32 {
	n := s.queries.size
	s.Gemm(&kernel.Product{M: rows.size, N: n, K: len(columns) / n, A: m.from(rows.begin, 0), ARow: m.row, ACol: 1, B: columns, BRow: n, C: t, CRow: n, Start: plus})
	return t[:rows.size*n]
}

// addProduct adds a·b, of rows × cols, to c.
func (w *worker) addProduct(c, a, b matrix, rows, cols, depth int) {
	w.Gemm(&kernel.Product{
		M: rows, N: cols, K: depth, A: a.data, ARow: a.row, ACol: a.col, B: b.data, BRow: b.row, C: c.data, CRow: c.row, Start: c.data, StartRow: c.row,
	})
}

func (c *compiler) attention(n *ir.Node) []view {
	a := c.newAttention(n, c.byHead(n.Inputs[0]))
	var y view
	y, a.y = c.newByHead(n.Shape)
	a.negLogSumExp = c.allocate(a.items, a.queries)
	panels := ceilDiv(a.queries, panel)
	c.emit(&step{tasks: a.items * panels, scratch: a.scratch(), run: func(w *worker, task int) {
		a.forward(a.workspace(w, blockOf(task%panels, panel, a.queries)), task/panels)
	}}, []view{y, a.negLogSumExp}, a.q, a.k, a.v)
	return []view{y, a.negLogSumExp}
}

var one, minusInfinity = []float32{1}, []float32{float32(math.Inf(-1))}

func (a *attention) forward(s workspace, item int) {
	n, k, v, y := s.queries.size, a.k.matrix(item), a.v.matrix(item), a.y.matrix(item)
	q, weights, runningMax, rescale := s.transposed(a.q.matrix(item), a.width), s.take(keysPerBlock), s.take(1), s.take(1)
	s.scale(q, a.scale)
	// The weighted sums of the values, then the sum of the weights. A weight is exp(logit - runningMax).
	sums := s.take(a.out + 1)
	total := sums[a.out*n:]
	clear(sums)
	s.Fill(runningMax, 0, 1, n, minusInfinity)
	for index := range ceilDiv(a.keys, keysPerBlock) {
		keys := blockOf(index, keysPerBlock, a.keys)
		weights := s.products(weights, k, keys, q, nil)
		copy(rescale, runningMax)
		s.Maps[kernel.Max](runningMax, runningMax, s.columnMaxima(weights), nil)
		if index > 0 {
			s.Maps[kernel.Sub](rescale, rescale, runningMax, nil)
			s.Maps[kernel.Exp](rescale, rescale, nil, nil)
			s.eachRow(kernel.MulRows, sums, rescale)
		}
		s.Maps[kernel.Neg](s.spare[:n], runningMax, nil, nil)
		s.eachRow(kernel.AddRows, weights, s.spare)
		s.Maps[kernel.Exp](weights, weights, nil, nil)
		s.addProduct(matrix{sums, n, 1}, v.below(keys.begin).transpose(), matrix{weights, n, 1}, a.out, n, keys.size)
		s.foldRows(kernel.Add, weights, keys.size, n)
		s.Maps[kernel.Add](total, total, weights, nil)
	}
	s.Fill(s.spare, 0, 1, n, one)
	s.Maps[kernel.Div](s.spare[:n], s.spare, total, nil)
	s.eachRow(kernel.MulRows, sums[:a.out*n], s.spare)
	s.Transpose(y.from(s.queries.begin, 0), y.row, sums, n, n, a.out)
	s.Maps[kernel.Log](total, total, nil, nil)
	s.Maps[kernel.Add](total, total, runningMax, nil)
	s.Maps[kernel.Neg](a.negLogSumExpOf(item, s.queries), total, nil, nil)
}

func (a *attention) negLogSumExpOf(item int, queries block) []float32 {
	return a.negLogSumExp.data()[item*a.queries+queries.begin:][:queries.size]
}

// attentionGrad has one task for each head of each sample, since all its queries add to the same keys. Where that leaves threads idle,
// some tasks do the gradients of a few keys, and others those of a panel of queries. Both compute the weights, and add in the same order.
func (c *compiler) attentionGrad(n *ir.Node) []view {
	a, dy := c.newAttention(n, c.packedByHead(n.Inputs[0])), c.packedByHead(n.Inputs[5])
	a.y, a.negLogSumExp = c.byHead(n.Inputs[3]), c.views[n.Inputs[4]]
	results, byHead := make([]view, 3), make([]view, 3)
	for i := range results {
		results[i], byHead[i] = c.newByHead(n.Inputs[i].Shape)
	}
	const together, apart, fewKeys = 5, 9, keysPerBlock / 2 // the first two are relative costs
	threads, panels, keyBlocks, each := c.engine.threads(), ceilDiv(a.queries, panel), ceilDiv(a.keys, fewKeys), 1
	if together*roundUp(a.items, threads) > apart*a.items {
		each = keyBlocks + panels
	}
	c.emit(&step{tasks: a.items * each, scratch: a.scratch(), run: func(w *worker, task int) {
		item, piece, queries, keys := task/each, task%each, block{0, a.queries}, block{0, a.keys}
		var gradients [3]matrix
		start := func(i int, rows block) {
			gradients[i] = byHead[i].matrix(item)
			w.Fill(gradients[i].from(rows.begin, 0), gradients[i].row, rows.size, byHead[i].shape[3], zero)
		}
		if each > 1 && piece < keyBlocks {
			keys = blockOf(piece, fewKeys, a.keys)
		} else if each > 1 {
			queries = blockOf(piece-keyBlocks, panel, a.queries)
		}
		if each == 1 || piece >= keyBlocks {
			start(0, queries)
		}
		if each == 1 || piece < keyBlocks {
			start(1, keys)
			start(2, keys)
		}
		for first := queries.begin; first < queries.end(); first += panel {
			a.backward(a.workspace(w, blockOf(first/panel, panel, a.queries)), item, keys, dy.matrix(item), gradients[0], gradients[1], gradients[2])
		}
	}}, results, a.q, a.k, a.v, a.y, a.negLogSumExp, dy)
	return results
}

// backward adds the part of a panel of queries and some keys to each gradient that has data. That of a product q·k is
// its weight × scale × (dy·v - dy·y).
func (a *attention) backward(s workspace, item int, all block, dy, dq, dk, dv matrix) {
	n, first := s.queries.size, s.queries.begin
	q, k, v, y := a.q.matrix(item), a.k.matrix(item), a.v.matrix(item), a.y.matrix(item)
	scaledQ, scaledDY, weights, offset := s.transposed(q, a.width), s.transposed(dy, a.out), s.take(keysPerBlock), s.take(1)
	s.scale(scaledQ, a.scale)
	s.scale(scaledDY, a.scale)
	s.Transpose(s.spare, n, y.from(first, 0), y.row, a.out, n)
	s.Maps[kernel.Mul](s.spare[:a.out*n], s.spare, scaledDY, nil)
	s.foldRows(kernel.Add, s.spare, a.out, n)
	s.Maps[kernel.Neg](offset, s.spare, nil, nil)
	for begin := all.begin; begin < all.end(); begin += keysPerBlock {
		keys := block{begin, min(keysPerBlock, all.end()-begin)}
		t := s.products(weights, k, keys, scaledQ, a.negLogSumExpOf(item, s.queries))
		s.Maps[kernel.Exp](t, t, nil, nil)
		if dv.data != nil {
			s.addProduct(dv.below(keys.begin), matrix{t, n, 1}, dy.below(first), keys.size, a.out, n)
		}
		s.Maps[kernel.Mul](t, t, s.products(s.spare, v, keys, scaledDY, offset), nil)
		if dk.data != nil {
			s.addProduct(dk.below(keys.begin), matrix{t, n, 1}, q.below(first), keys.size, a.width, n)
		}
		if dq.data != nil {
			s.addProduct(dq.below(first), matrix{t, 1, n}, k.below(keys.begin), n, a.width, keys.size)
		}
	}
}
