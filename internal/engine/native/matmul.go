package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A task of a product makes one panel of columns for a block of rows. It packs a stretch of b
// at a time, which is also what transposes it, and reads a where it lies.
const (
	productRows  = 576 // at most; enough that packing costs little
	productDepth = 384
)

// A matrixProduct's operands are [batch..., rows, cols], with any strides.
type matrixProduct struct {
	a, b, bias view
	y          view // [parts, batch..., rows, cols]; each part sums over a share of the depth
	m, n, k    int
}

func (c *compiler) matMul(n *ir.Node) view {
	p := &matrixProduct{a: c.views[n.Inputs[0]], b: c.views[n.Inputs[1]]}
	if shape := p.a.shape; len(shape) > len(p.b.shape) {
		p.a = c.reshaped(n.Inputs[0], ir.Size(shape[:len(shape)-1]), shape[len(shape)-1])
	}
	if n.Index&ir.TransposeA != 0 {
		p.a = p.a.transpose()
	}
	if n.Index&ir.TransposeB != 0 {
		p.b = p.b.transpose()
	}
	if len(n.Inputs) > 2 {
		p.bias = c.dense(n.Inputs[2])
	}
	last := len(p.a.shape) - 1
	p.m, p.k, p.n = p.a.shape[last-1], p.a.shape[last], p.b.shape[last]

	size := roundUp(ceilDiv(p.m, ceilDiv(p.m, productRows)), 12)
	grid := point{1, ceilDiv(p.m, size), ceilDiv(p.n, panel)}
	// A gradient of few weights from many rows has too few tasks, unless its depth is shared out too.
	const wantedTasks, leastShare = 16, 2048
	share := p.k
	if n.Index&ir.TransposeA != 0 {
		share = max(ceilDiv(p.k, ceilDiv(wantedTasks, grid.volume())), leastShare)
	}
	parts, items := ceilDiv(p.k, share), ir.Size(p.a.shape[:last-1])
	grid[0], p.y = items, c.allocate(parts, items*p.m*p.n)
	s := &step{tasks: parts * grid.volume(), scratch: productDepth * panel, run: func(w *worker, task int) {
		part, at := grid.split(task)
		y := p.y.data()[(part*items+at[0])*p.m*p.n:]
		p.multiply(w, y, at[0], blockOf(at[1], size, p.m), blockOf(at[2], panel, p.n), blockOf(part, share, p.k))
	}}
	if parts > 1 {
		s.finish = func(w *worker) { w.foldRows(kernel.Add, p.y.data(), parts, items*p.m*p.n) }
	}
	c.emit(s, []view{p.y}, p.a, p.b, p.bias)
	return denseView(p.y.buffer, n.Shape)
}

func (p *matrixProduct) multiply(w *worker, y []float32, item int, rows, cols, depth block) {
	a, b := p.a.matrix(item), p.b.matrix(item)
	g := kernel.Product{M: rows.size, N: cols.size, ARow: a.row, ACol: a.col, B: w.scratch, BRow: cols.size, C: y[rows.begin*p.n+cols.begin:], CRow: p.n}
	if p.bias.buffer != nil {
		g.Start = p.bias.data()[cols.begin:]
	}
	stretch := ceilDiv(depth.size, ceilDiv(depth.size, productDepth))
	for k := depth.begin; k < depth.end(); k += stretch {
		g.K, g.A = min(stretch, depth.end()-k), a.from(rows.begin, k)
		w.move(g.B, g.BRow, 1, b.from(k, cols.begin), b.row, b.col, g.K, g.N)
		w.Gemm(&g)
		g.Start, g.StartRow = g.C, g.CRow
	}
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
