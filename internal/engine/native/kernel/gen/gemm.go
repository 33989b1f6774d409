package main

import (
	"fmt"
	"io"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// gemmKernels emits, for each panel width, the tallest tile that fits the
// registers and the short tiles that finish a column. Panel 0 is one partial vector.
func (e *emitter) gemmKernels(set io.Writer) {
	fmt.Fprintln(set, "panels: [][]tile{")
	for vectors := range len(e.tileRows) + 1 {
		fmt.Fprint(set, "{")
		for _, rows := range []int{e.tileRows[max(vectors-1, 0)], 4, 2, 1} {
			fmt.Fprintf(set, "{%d, %s},", rows, e.gemmTile(rows, vectors))
		}
		fmt.Fprintln(set, "},")
	}
	fmt.Fprintln(set, "},")
}

// gemmTile emits a kernel.tileFunc.
func (e *emitter) gemmTile(rows, vectors int) string {
	kernel := fmt.Sprintf("Gemm%dx%d", rows, vectors*e.lanes)
	if vectors == 0 {
		kernel = fmt.Sprintf("Gemm%dxTail", rows)
	}
	name := e.begin(kernel, "func(a, b, c, start *float32, tiles, k, cols, aRow, aCol, bRow, cRow, startRow int)")
	if vectors == 0 {
		e.setTail(e.arg("cols"))
		e.partial, vectors = true, 1
	}
	a, c, start := e.arg("a"), e.arg("c"), e.arg("start")
	aRow, aRow3 := e.arg("aRow"), e.GP64()
	e.LEAQ(mem{Base: aRow, Index: aRow, Scale: 2}, aRow3)

	sums := make([][]vector, rows)
	for r := range sums {
		for range vectors {
			sums[r] = append(sums[r], e.vector())
		}
	}
	// eachSum walks the tile's rows in memory, leaving p at the next tile.
	eachSum := func(p reg.Register, stride string, visit func(vector, mem)) {
		step := e.arg(stride)
		for _, row := range sums {
			for v, sum := range row {
				visit(sum, e.at(p, v))
			}
			e.ADDQ(step, p)
		}
	}

	e.repeat(e.arg("tiles"), func() {
		eachSum(start, "startRow", func(sum vector, from mem) { e.loadInto(from, sum) })
		e.gemmProducts(sums, a, aRow, aRow3)
		eachSum(c, "cRow", e.store)
		height := e.GP64()
		e.IMUL3Q(operand.U8(rows), aRow, height)
		e.ADDQ(height, a)
	})
	e.partial = false
	e.end()
	return name
}

// gemmProducts adds the k outer products of one tile to sums.
func (e *emitter) gemmProducts(sums [][]vector, a, aRow, aRow3 reg.Register) {
	// One pointer reaches four rows of A.
	quads := []reg.Register{e.copyOf(a)}
	for len(quads)*4 < len(sums) {
		next := e.GP64()
		e.LEAQ(mem{Base: quads[len(quads)-1], Index: aRow, Scale: 4}, next)
		quads = append(quads, next)
	}
	b, aCol, bRow := e.arg("b"), e.arg("aCol"), e.arg("bRow")
	e.repeat(e.arg("k"), func() {
		var columns []vector
		for v := range sums[0] {
			columns = append(columns, e.load(e.at(b, v)))
		}
		for r, row := range sums {
			x := e.broadcast(strided(quads[r/4], r%4, aRow, aRow3))
			for v, sum := range row {
				e.VFMADD231PS(columns[v], x, sum)
			}
		}
		for _, p := range quads {
			e.ADDQ(aCol, p)
		}
		e.ADDQ(bRow, b)
	})
}

// strided addresses p + i*stride, for i up to 4.
func strided(p reg.Register, i int, stride, stride3 reg.Register) mem {
	switch i {
	case 0:
		return mem{Base: p}
	case 3:
		return mem{Base: p, Index: stride3, Scale: 1}
	default:
		return mem{Base: p, Index: stride, Scale: uint8(i)}
	}
}
