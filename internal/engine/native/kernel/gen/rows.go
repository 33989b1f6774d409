package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

const rowsSignature = "func(dst, src *float32, dstRow, srcRow, rows, cols int)"

// rowKernels emits the kernel.rowsFunc family.
func (e *emitter) rowKernels(set io.Writer) {
	plus := func(a, b vector) vector { return e.apply(add, a, b) }
	largest := func(a, b vector) vector { return e.extreme(maximum, a, b) }

	fmt.Fprintln(set, "rows: [rowOpCount]rowsFunc{")
	emit := func(op string, row func(dst, src, cols word)) {
		fmt.Fprintf(set, "%s: %s,\n", op, e.rowKernel(op, rowsSignature, row))
	}
	emit("CopyRows", func(dst, src, cols word) {
		e.sweep(cols, 1, func(int) { e.store(e.load(e.at(src, 0)), e.at(dst, 0)) }, dst, src)
	})
	for _, m := range e.maps() {
		if slices.Contains([]string{"Add", "Mul", "Min", "Gate", "ReLU", "Swish", "GELU", "RoundBFloat16", "RoundFloat16"}, m.name) {
			emit(m.name+"Rows", func(dst, src, cols word) {
				e.sweep(cols, 1, func(int) {
					x := []vector{e.load(e.at(src, 0))}
					if m.arity > 1 {
						x = append(x, e.load(e.at(dst, 0)))
					}
					e.store(m.body(x), e.at(dst, 0))
				}, dst, src)
			})
		}
	}
	emit("PrefetchRows", func(_, src, cols word) {
		const lineFloats = 16
		e.whileAtLeast(cols, lineFloats, func() {
			e.prefetch(e.at(src, 0))
			e.advanceBy(src, 4*lineFloats)
		})
	})
	emit("FillRows", func(dst, src, cols word) {
		value := e.broadcast(e.at(src, 0))
		e.sweep(cols, 1, func(int) { e.store(value, e.at(dst, 0)) }, dst)
	})
	emit("SumRows", func(dst, src, cols word) { e.foldRow(dst, src, cols, 0, plus) })
	emit("MaxRows", func(dst, src, cols word) { e.foldRow(dst, src, cols, math.Inf(-1), largest) })
	fmt.Fprintln(set, "},")
}

// storageKernels convert whole vectors between float32 and bfloat16.
func (e *emitter) storageKernels(set io.Writer) {
	emit := func(field, name, signature string, dstBytes, srcBytes int, convert func(to, from mem)) {
		fmt.Fprintf(set, "%s: %s,\n", field, e.rowKernel(name, signature, func(dst, src, cols word) {
			for _, vectors := range []int{2, 1} {
				e.whileAtLeast(cols, vectors*e.lanes, func() {
					for i := range vectors {
						convert(mem{base: dst, offset: i * e.lanes * dstBytes}, mem{base: src, offset: i * e.lanes * srcBytes})
					}
					e.advanceBy(dst, vectors*e.lanes*dstBytes)
					e.advanceBy(src, vectors*e.lanes*srcBytes)
				})
			}
		}))
	}
	emit("widen", "Widen", "func(dst *float32, src *uint16, dstRow, srcRow, rows, cols int)", 4, 2, func(to, from mem) { e.store(e.readBF16(from), to) })
	emit("narrow", "Narrow", "func(dst *uint16, src *float32, dstRow, srcRow, rows, cols int)", 2, 4, func(to, from mem) { e.writeBF16(e.load(from), to) })
}

func (e *emitter) rowKernel(op, signature string, row func(dst, src, cols word)) string {
	return e.function(op, signature, func() {
		dst, src, cols := e.arg("dst"), e.arg("src"), e.arg("cols")
		dstRow, srcRow := e.arg("dstRow"), e.arg("srcRow")
		e.setTail(cols)
		e.repeat(e.arg("rows"), func() {
			row(e.copyOf(dst), e.copyOf(src), e.copyOf(cols))
			e.advance(dst, dstRow)
			e.advance(src, srcRow)
		})
	})
}

// foldRow combines one row into one float.
func (e *emitter) foldRow(dst, src, cols word, identity float64, combine func(a, b vector) vector) {
	total := e.variable(bitsOf(identity))
	e.sweep(cols, 1, func(int) {
		x := e.load(e.at(src, 0))
		if e.partial && identity != 0 {
			x = e.fillTail(x, e.constant(identity))
		}
		e.move(combine(total, x), total)
	}, src)
	e.fold(total, combine, e.at(dst, 0))
}

// transposeKernel emits a kernel.rowsFunc whose rows and cols count squares.
// It follows the rows of src, which is the operand that comes from far away.
func (e *emitter) transposeKernel(set io.Writer) {
	fmt.Fprintf(set, "side: %d,\ntranspose: %s,\n", e.side(), e.function("Transpose", rowsSignature, func() {
		dst, src, dstRow, srcRow := e.arg("dst"), e.arg("src"), e.arg("dstRow"), e.arg("srcRow")
		e.repeat(e.arg("cols"), func() {
			to, across := e.copyOf(dst), e.copyOf(src)
			e.repeat(e.arg("rows"), func() {
				e.transpose(to, dstRow, e.copyOf(across), srcRow)
				e.advanceBy(across, 4*e.side())
			})
			e.advanceBy(dst, 4*e.side())
			e.advance(src, e.times(srcRow, e.side()))
		})
	}))
}
