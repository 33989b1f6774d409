package main

import (
	"fmt"
	"io"

	"github.com/mmcloughlin/avo/operand"
)

// transposeKernel emits a kernel.rowsFunc whose rows and cols count squares of 8×8.
// It follows the rows of src, which is the operand that comes from far away.
func (e *emitter) transposeKernel(set io.Writer) {
	const side, sideBytes = 8, operand.U8(32)
	name := e.begin("Transpose", "func(dst, src *float32, dstRow, srcRow, rows, cols int)")
	dst, src, dstRow, srcRow := e.arg("dst"), e.arg("src"), e.arg("dstRow"), e.arg("srcRow")
	e.repeat(e.arg("cols"), func() {
		to, across := e.copyOf(dst), e.copyOf(src)
		e.repeat(e.arg("rows"), func() {
			from := e.copyOf(across)
			var square [side]vector
			for i := range square {
				square[i] = e.YMM()
				e.VMOVUPS(mem{Base: from}, square[i])
				e.ADDQ(srcRow, from)
			}
			for _, row := range e.transposed(square) {
				e.VMOVUPS(row, mem{Base: to})
				e.ADDQ(dstRow, to)
			}
			e.ADDQ(sideBytes, across)
		})
		e.ADDQ(sideBytes, dst)
		e.LEAQ(mem{Base: src, Index: srcRow, Scale: side}, src)
	})
	e.end()
	fmt.Fprintf(set, "transpose: %s,\n", name)
}

// transposed interleaves single floats, then pairs, then halves.
func (e *emitter) transposed(x [8]vector) [8]vector {
	fresh := func() (v [8]vector) {
		for i := range v {
			v[i] = e.YMM()
		}
		return v
	}
	singles, pairs, halves := fresh(), fresh(), fresh()
	for i := 0; i < 8; i += 2 {
		e.VUNPCKLPS(x[i+1], x[i], singles[i])
		e.VUNPCKHPS(x[i+1], x[i], singles[i+1])
	}
	for to, from := range []int{0, 1, 4, 5} {
		e.VUNPCKLPD(singles[from+2], singles[from], pairs[2*to])
		e.VUNPCKHPD(singles[from+2], singles[from], pairs[2*to+1])
	}
	for i := range 4 {
		e.VPERM2F128(operand.U8(0x20), pairs[i+4], pairs[i], halves[i])
		e.VPERM2F128(operand.U8(0x31), pairs[i+4], pairs[i], halves[i+4])
	}
	return halves
}
