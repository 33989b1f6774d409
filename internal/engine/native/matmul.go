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
	y                  view // [parts, batch..., rows, cols]; the partial sums of split-K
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
	p.y = c.allocate(parts, items*p.m*p.n)
	s := &step{tasks: parts * grid.volume(), scratch: 2 * blockKC * panel, run: func(w *worker, task int) {
		part, at := grid.split(task)
		y := p.y.data()[(part*items+at[0])*p.m*p.n:]
		rows, cols := blockOf(at[1], size, p.m), blockOf(at[2], panel, p.n)
		p.multiply(w, y, at[0], rows, cols, blockOf(part, share, p.k))
		if parts == 1 {
			p.epilogue.apply(w, y[rows.begin*p.n+cols.begin:], p.n, at[0]*p.m+rows.begin, 1, rows.size, cols)
		}
	}}
	if parts > 1 {
		s.finish = func(w *worker) {
			w.foldRows(kernel.Add, p.y.data(), parts, items*p.m*p.n)
			p.epilogue.apply(w, p.y.data(), p.n, 0, 1, items*p.m, block{0, p.n})
		}
	}
	c.emit(s, []view{p.y}, p.epilogue.with(p.a, p.b, p.bias)...)
	return denseView(p.y.buffer, n.Shape)
}

func (p *matrixProduct) multiply(w *worker, y []float32, item int, rows, cols, depth block) {
	a, b := p.a.matrix(item), p.b.matrix(item)
	g := kernel.Product{M: rows.size, N: cols.size, ARow: a.row, ACol: a.col, B: w.scratch, BRow: cols.size, C: y[rows.begin*p.n+cols.begin:], CRow: p.n}
	if p.bias.buffer != nil {
		g.Start = p.bias.data()[cols.begin:]
	}
	unit := 1
	if p.bf16 {
		unit = 2
	}
	kc := roundUp(ceilDiv(depth.size, ceilDiv(depth.size, unit*blockKC)), unit)
	for k := depth.begin; k < depth.end(); k += kc {
		from, size := b.from(k, cols.begin), min(kc, depth.end()-k)
		g.K, g.A = ceilDiv(size, unit), a.from(rows.begin, k/unit)
		switch {
		case !p.bf16:
			w.move(g.B, g.BRow, 1, from, b.row, b.col, g.K, g.N)
			p.rounding.all(w, g.B[:g.K*g.N])
		case b.col == 1:
			w.PackBF16VNNI(g.B, g.BRow, from, b.row, size, g.N)
		default:
			columns := w.scratch[blockKC*panel:]
			w.PackBF16(columns, g.K, from, b.col, g.N, size)
			w.Transpose(g.B, g.BRow, columns, g.K, g.K, g.N)
		}
		w.gemm(&g, p.bf16)
		g.Start, g.StartRow = g.C, g.CRow
	}
}

// packBF16 rounds a matrix of [rows, depth] to pairs of [rows, depth/2] that lie the same way in memory.
func (c *compiler) packBF16(a view) view {
	lines, pair, halved := a, (*kernel.Set).PackBF16, 1
	if a.strides[1] != 1 {
		lines, pair, halved = a.transpose(), (*kernel.Set).PackBF16VNNI, 0
	}
	shape := slices.Clone(lines.shape)
	shape[halved] = ceilDiv(shape[halved], 2)
	packed, size := c.allocate(shape...), 2*ceilDiv(chunkFloats*chunksPerTask/2, lines.shape[1])
	c.emit(&step{tasks: ceilDiv(lines.shape[0], size), run: func(w *worker, task int) {
		rows := blockOf(task, size, lines.shape[0])
		dst := packed.data()[rows.begin/(2-halved)*shape[1]:]
		pair(w.Set, dst, shape[1], lines.data()[rows.begin*lines.strides[0]:], lines.strides[0], rows.size, lines.shape[1])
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
