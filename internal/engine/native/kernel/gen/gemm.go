package main

import (
	"fmt"
	"io"
)

// gemmKernels emits the microkernels: for each panel width (NR), the tallest tile (MR) that fits the
// registers and the short tiles that finish a column. Panel 0 is one partial vector.
func (e *emitter) gemmKernels(set io.Writer, name string, accumulate func(sum, a, b vector)) {
	fmt.Fprintln(set, "panels: [][]tile{")
	for vectors := range len(e.tileRows) + 1 {
		fmt.Fprint(set, "{")
		for _, rows := range []int{e.tileRows[max(vectors-1, 0)], 4, 2, 1} {
			fmt.Fprintf(set, "{%d, %s},", rows, e.gemmTile(name, rows, vectors, accumulate))
		}
		fmt.Fprintln(set, "},")
	}
	fmt.Fprintln(set, "},")
}

// gemmTile emits a kernel.tileFunc.
func (e *emitter) gemmTile(name string, rows, vectors int, accumulate func(sum, a, b vector)) string {
	kernel := fmt.Sprintf("%s%dx%d", name, rows, vectors*e.lanes)
	if vectors == 0 {
		kernel = fmt.Sprintf("%s%dxTail", name, rows)
	}
	return e.function(kernel, "func(a, b, c, start *float32, tiles, k, cols, aRow, aCol, bRow, cRow, startRow int)", func() {
		if vectors == 0 {
			e.setTail(e.arg("cols"))
			e.partial, vectors = true, 1
		}
		a, c, start, aRow := e.arg("a"), e.arg("c"), e.arg("start"), e.arg("aRow")
		rowOf := e.multiples(aRow, 4)
		sums := make([][]vector, rows)
		// eachSum walks the tile's rows in memory, leaving p at the next tile.
		eachSum := func(p word, stride string, visit func(r, v int, at mem)) {
			step := e.arg(stride)
			for r := range rows {
				for v := range vectors {
					visit(r, v, e.at(p, v))
				}
				e.advance(p, step)
			}
		}
		e.repeat(e.arg("tiles"), func() {
			eachSum(start, "startRow", func(r, _ int, from mem) { sums[r] = append(sums[r], e.load(from)) })
			e.gemmProducts(sums, a, aRow, rowOf, accumulate)
			eachSum(c, "cRow", func(r, v int, to mem) { e.store(sums[r][v], to) })
			e.advance(a, e.times(aRow, rows))
		})
		e.partial = false
	})
}

// gemmProducts adds the k outer products of one tile to sums.
func (e *emitter) gemmProducts(sums [][]vector, a, aRow word, rowOf func(word, int) mem, accumulate func(sum, a, b vector)) {
	// One pointer reaches four rows of A.
	quads := []word{e.copyOf(a)}
	for len(quads)*4 < len(sums) {
		quads = append(quads, e.address(mem{base: quads[len(quads)-1], index: aRow, scale: 4}))
	}
	b, aCol, bRow := e.arg("b"), e.arg("aCol"), e.arg("bRow")
	e.repeat(e.arg("k"), func() {
		var columns []vector
		for v := range sums[0] {
			columns = append(columns, e.load(e.at(b, v)))
		}
		for r, row := range sums {
			x := e.factor(rowOf(quads[r/4], r%4))
			for v, sum := range row {
				accumulate(sum, columns[v], x)
			}
		}
		for _, p := range quads {
			e.advance(p, aCol)
		}
		e.advance(b, bRow)
	})
}
