package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// GEMM is cache-blocked as in BLIS. A task makes one panel of columns for a block of MC rows. It packs
// KC rows of b at a time, which is also what transposes it, and reads a unpacked.
const (
	blockMC = 576 // at most; enough that packing costs little
	blockKC = 384
)

// A matrixProduct's operands are [batch..., rows, cols], with any strides.
type matrixProduct struct {
	a, b, bias         view
	y, parts           view // [batch..., rows, cols], and its partial sums in split-K
	m, n, k            int
	bf16               bool     // a holds pairs of bfloat16, and so has half the depth
	rounding, epilogue epilogue // of b, and of y
}

func (c *compiler) matMul(ch chain) view {
	n := ch[0]
	p := &matrixProduct{a: c.views[n.Inputs[0]], b: c.views[n.Inputs[1]], rounding: rounding(n.Type), epilogue: c.epilogue(ch)}
	if shape := p.a.shape; len(shape) > len(p.b.shape) {
		p.a = c.reshaped(n.Inputs[0], ir.Size(shape[:len(shape)-1]), shape[len(shape)-1])
	}
	// Narrow operands are read as they are if they are plain matrices, and if their rows need no transposing.
	if _, paired := p.a.pairs(); !paired || len(p.a.shape) > 2 || !c.usesBF16(n) || !slices.Contains(p.b.strides, 1) {
		p.a = c.widened(p.a)
	}
	if len(p.b.shape) > 2 || n.TransposeB || p.b.strides[1] != 1 {
		p.b = c.widened(p.b)
	}
	if n.TransposeA {
		p.a = p.a.transpose()
	}
	if n.TransposeB {
		p.b = p.b.transpose()
	}
	if len(n.Inputs) > 2 {
		p.bias = c.dense(n.Inputs[2])
	}
	last := len(p.a.shape) - 1
	p.m, p.k, p.n = p.a.shape[last-1], p.a.shape[last], p.b.shape[last]
	p.bf16 = c.usesBF16(n) && last == 1 && slices.Contains(p.a.strides, 1) && slices.Contains(p.b.strides, 1)
	if p.bf16 {
		p.a = c.packBF16(p.a)
	}

	grid := point{1, ceilDiv(p.m, blockMC), ceilDiv(p.n, panel)}
	// Split-K: a gradient of few weights from many rows has too few tasks, unless its depth is split too.
	const leastShare = 2048
	share := p.k
	if n.TransposeA {
		share = max(roundUp(ceilDiv(p.k, ceilDiv(wantedTasks, grid.volume())), 2), leastShare)
	}
	parts, items := ceilDiv(p.k, share), ir.Size(p.a.shape[:last-1])
	size := roundUp(ceilDiv(p.m, grid[1]*c.splits(parts*items*grid.volume())), 12)
	grid[0], grid[1] = items, ceilDiv(p.m, size)
	p.y = c.storage(ch.last())
	s := &step{tasks: parts * grid.volume(), scratch: packingFloats + size*panel, run: func(w *worker, task int) {
		part, at := grid.split(task)
		rows, cols := blockOf(at[1], size, p.m), blockOf(at[2], panel, p.n)
		sums, row := p.sums(w, part, at[0]*p.m+rows.begin, cols)
		p.multiply(w, sums, row, at[0], rows, cols, blockOf(part, share, p.k))
		if parts == 1 {
			p.finish(w, sums, row, block{at[0]*p.m + rows.begin, rows.size}, cols)
		}
	}}
	if parts == 1 {
		c.emit(s, []view{p.y}, p.epilogue.with(p.a, p.b, p.bias)...)
		return p.y
	}
	p.parts = c.allocate(parts, items*p.m, p.n)
	c.emit(s, []view{p.parts}, p.a, p.b, p.bias)
	height, panels := ceilDiv(c.floatsPerTask(p.parts.size), parts*panel), grid[2]
	c.emit(&step{tasks: ceilDiv(items*p.m, height) * panels, scratch: height * panel, run: func(w *worker, task int) {
		rows, cols := blockOf(task/panels, height, items*p.m), blockOf(task%panels, panel, p.n)
		for part, op := 0, kernel.CopyRows; part < parts; part, op = part+1, kernel.AddRows {
			sums, row := p.sums(w, part, rows.begin, cols)
			w.Rows(op, w.scratch, cols.size, sums, row, rows.size, cols.size)
		}
		p.epilogue.apply(w, w.scratch, cols.size, rows.begin, 1, rows.size, cols)
		w.store(p.y.buffer, rows.begin*p.n+cols.begin, p.n, 1, w.scratch, cols.size, rows.size, cols.size)
	}}, []view{p.y}, p.epilogue.with(p.parts)...)
	return p.y
}

// packingFloats is the scratch for b: packed, on the way to that, and widened.
const packingFloats = 4 * blockKC * panel

// sums is where a task adds up its block, from a row on that counts over the whole batch.
func (p *matrixProduct) sums(w *worker, part, first int, cols block) (sums []float32, row int) {
	switch {
	case p.parts.buffer != nil:
		return p.parts.data()[part*p.parts.strides[0]+first*p.n+cols.begin:], p.n
	case p.y.narrow:
		return w.scratch[packingFloats:], cols.size
	}
	return p.y.data()[first*p.n+cols.begin:], p.n
}

func (p *matrixProduct) finish(w *worker, sums []float32, row int, rows, cols block) {
	p.epilogue.apply(w, sums, row, rows.begin, 1, rows.size, cols)
	if p.y.narrow {
		w.store(p.y.buffer, rows.begin*p.n+cols.begin, p.n, 1, sums, row, rows.size, cols.size)
	}
}

// depthOfB returns some rows and columns of b as float32.
func (p *matrixProduct) depthOfB(w *worker, item int, depth, cols block) matrix {
	if !p.b.narrow {
		b := p.b.matrix(item)
		return matrix{b.from(depth.begin, cols.begin), b.row, b.col}
	}
	wide := matrix{w.scratch[packingFloats/2:], cols.size, 1}
	w.load(wide.data, wide.row, p.b.buffer, p.b.start+depth.begin*p.b.strides[0]+cols.begin, p.b.strides[0], 1, depth.size, cols.size)
	return wide
}

func (p *matrixProduct) multiply(w *worker, sums []float32, row, item int, rows, cols, depth block) {
	a := p.a.matrix(item)
	g := kernel.Product{M: rows.size, N: cols.size, ARow: a.row, ACol: a.col, B: w.scratch, BRow: cols.size, C: sums, CRow: row}
	if p.bias.buffer != nil {
		g.Start = p.bias.data()[cols.begin:]
	}
	unit := 1
	if p.bf16 {
		unit = 2
	}
	kc := roundUp(ceilDiv(depth.size, ceilDiv(depth.size, unit*blockKC)), unit)
	for k := depth.begin; k < depth.end(); k += kc {
		size := min(kc, depth.end()-k)
		b := p.depthOfB(w, item, block{k, size}, cols)
		g.K, g.A = ceilDiv(size, unit), a.from(rows.begin, k/unit)
		switch {
		case !p.bf16:
			w.move(g.B, g.BRow, 1, b.data, b.row, b.col, g.K, g.N)
			p.rounding.all(w, g.B[:g.K*g.N])
		case b.col == 1:
			w.PackBF16VNNI(g.B, g.BRow, b.data, b.row, size, g.N)
		default:
			columns := w.scratch[blockKC*panel:]
			w.PackBF16(columns, g.K, b.data, b.col, g.N, size)
			w.Transpose(g.B, g.BRow, columns, g.K, g.K, g.N)
		}
		w.gemm(&g, p.bf16)
		g.Start, g.StartRow = g.C, g.CRow
	}
}

// packBF16 rounds a matrix of [rows, depth] to pairs of [rows, depth/2] that lie the same way in memory.
func (c *compiler) packBF16(a view) view {
	if pairs, ok := a.pairs(); ok {
		return pairs
	}
	lines, pair, halved := a, (*kernel.Set).PackBF16, 1
	if a.strides[1] != 1 {
		lines, pair, halved = a.transpose(), (*kernel.Set).PackBF16VNNI, 0
	}
	shape := slices.Clone(lines.shape)
	shape[halved] = ceilDiv(shape[halved], 2)
	cols := lines.shape[1]
	packed, size := c.allocate(shape...), 2*ceilDiv(c.floatsPerTask(ir.Size(lines.shape))/2, cols)
	c.emit(&step{tasks: ceilDiv(lines.shape[0], size), scratch: 2 * cols, run: func(w *worker, task int) {
		rows, row := blockOf(task, size, lines.shape[0]), lines.strides[0]
		dst := packed.data()[rows.begin/(2-halved)*shape[1]:]
		if !a.narrow {
			pair(w.Set, dst, shape[1], lines.data()[rows.begin*row:], row, rows.size, cols)
			return
		}
		for i := 0; i < rows.size; i += 2 {
			n := min(2, rows.size-i)
			w.load(w.scratch, cols, a.buffer, a.start+(rows.begin+i)*row, row, 1, n, cols)
			pair(w.Set, dst[i/(2-halved)*shape[1]:], shape[1], w.scratch, cols, n, cols)
		}
	}}, []view{packed}, a)
	if halved == 0 {
		return packed.transpose()
	}
	return packed
}

// A matrix is the last two axes of a view, at one position of the others.
type matrix struct {
	data     []float32
	row, col int // strides
}

func (v view) matrix(item int) matrix {
	last, offset := len(v.shape)-1, 0
	for axis := last - 2; axis >= 0; axis-- {
		offset, item = offset+item%v.shape[axis]*v.strides[axis], item/v.shape[axis]
	}
	return matrix{v.data()[offset:], v.strides[last-1], v.strides[last]}
}

func (m matrix) from(row, col int) []float32 { return m.data[row*m.row+col*m.col:] }
func (m matrix) below(row int) matrix        { return matrix{m.from(row, 0), m.row, m.col} }
func (m matrix) transpose() matrix           { return matrix{m.data, m.col, m.row} }
