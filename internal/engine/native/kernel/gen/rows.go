package main

import (
	"fmt"
	"io"
	"math"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// rowKernels emits the kernel.rowsFunc family.
func (e *emitter) rowKernels(set io.Writer) {
	add := func(a, b vector) vector { return e.apply(e.VADDPS, a, b) }
	larger := func(a, b vector) vector { return e.extreme(e.VMAXPS, a, b) }

	fmt.Fprintln(set, "rows: [rowOpCount]rowsFunc{")
	emit := func(op string, row func(dst, src, cols reg.Register)) {
		fmt.Fprintf(set, "%s: %s,\n", op, e.rowKernel(op, row))
	}
	emit("CopyRows", func(dst, src, cols reg.Register) {
		e.sweep(cols, 1, func(int) { e.store(e.load(e.at(src, 0)), e.at(dst, 0)) }, dst, src)
	})
	emit("AddRows", func(dst, src, cols reg.Register) {
		e.sweep(cols, 1, func(int) { e.store(add(e.load(e.at(dst, 0)), e.load(e.at(src, 0))), e.at(dst, 0)) }, dst, src)
	})
	emit("FillRows", func(dst, src, cols reg.Register) {
		value := e.broadcast(e.at(src, 0))
		e.sweep(cols, 1, func(int) { e.store(value, e.at(dst, 0)) }, dst)
	})
	emit("SumRows", func(dst, src, cols reg.Register) { e.foldRow(dst, src, cols, 0, add) })
	emit("MaxRows", func(dst, src, cols reg.Register) { e.foldRow(dst, src, cols, math.Inf(-1), larger) })
	fmt.Fprintln(set, "},")
}

func (e *emitter) rowKernel(op string, row func(dst, src, cols reg.Register)) string {
	name := e.begin(op, "func(dst, src *float32, dstRow, srcRow, rows, cols int)")
	dst, src, cols := e.arg("dst"), e.arg("src"), e.arg("cols")
	dstRow, srcRow := e.arg("dstRow"), e.arg("srcRow")
	e.setTail(cols)
	e.repeat(e.arg("rows"), func() {
		row(e.copyOf(dst), e.copyOf(src), e.copyOf(cols))
		e.ADDQ(dstRow, dst)
		e.ADDQ(srcRow, src)
	})
	e.end()
	return name
}

// foldRow combines one row into one float.
func (e *emitter) foldRow(dst, src, cols reg.Register, identity float64, combine func(a, b vector) vector) {
	total := e.constant(identity)
	e.sweep(cols, 1, func(int) {
		x := e.load(e.at(src, 0))
		if e.partial && identity != 0 {
			x = e.fillTail(x, e.constant(identity))
		}
		e.VMOVAPS(combine(total, x), total)
	}, src)

	const swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)
	fold := func(shuffle func(from, to vector)) {
		other := e.vector()
		shuffle(total, other)
		total = combine(total, other)
	}
	if e.wide() {
		fold(func(from, to vector) { e.VSHUFF32X4(swapHalves, from, from, to) })
		fold(func(from, to vector) { e.VSHUFF32X4(swapNeighbours, from, from, to) })
	} else {
		fold(func(from, to vector) { e.VPERM2F128(operand.U8(1), from, from, to) })
	}
	fold(func(from, to vector) { e.VPERMILPS(swapHalves, from, to) })
	fold(func(from, to vector) { e.VPERMILPS(swapNeighbours, from, to) })
	e.VMOVSS(total.AsX(), e.at(dst, 0))
}
