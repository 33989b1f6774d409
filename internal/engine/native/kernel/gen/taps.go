package main

import (
	"fmt"
	"io"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tapGroup is how many taps are in flight at once, which hides the latency of their sums.
const tapGroup = 4

// tapKernels emits the kernel.tapsFunc family.
func (e *emitter) tapKernels(set io.Writer) {
	fmt.Fprintln(set, "taps: [tapOpCount]tapsFunc{")
	emit := func(op, kernel string, body func(v, m, cols reg.Register)) {
		name := e.begin(kernel, "func(v, m, weights *float32, offsets *int, taps, cols int)")
		cols := e.arg("cols")
		e.setTail(cols)
		body(e.arg("v"), e.arg("m"), cols)
		e.end()
		fmt.Fprintf(set, "%s: %s,\n", op, name)
	}
	emit("blendTaps", "Blend", e.blend)
	emit("spreadTaps", "Spread", e.spread)
	emit("dotTaps", "Dots", e.dots)
	fmt.Fprintln(set, "},")
}

// eachTaps visits the taps in whole groups, then one by one, with the start of each one's run.
func (e *emitter) eachTaps(m reg.Register, visit func(runs []reg.Register, weights mem)) {
	weights, offsets, left := e.arg("weights"), e.arg("offsets"), e.arg("taps")
	for _, size := range []int{tapGroup, 1} {
		e.whileAtLeast(left, size, func() {
			var runs []reg.Register
			for t := range size {
				run := e.GP64()
				e.MOVQ(mem{Base: offsets, Disp: 8 * t}, run)
				e.LEAQ(mem{Base: m, Index: run, Scale: 4}, run)
				runs = append(runs, run)
			}
			visit(runs, mem{Base: weights})
			e.ADDQ(operand.U8(8*size), offsets)
			e.ADDQ(operand.U8(4*size), weights)
		})
	}
}

func (e *emitter) zeros(n int) (vectors []vector) {
	for range n {
		vectors = append(vectors, e.constant(0))
	}
	return vectors
}

func (e *emitter) blend(v, m, cols reg.Register) {
	e.sweep(cols, 2, func(vectors int) {
		sums := e.zeros(vectors * tapGroup)
		e.eachTaps(m, func(runs []reg.Register, weights mem) {
			for t, run := range runs {
				weight := e.broadcast(weights.Offset(4 * t))
				for i := range vectors {
					e.VFMADD231PS(e.load(e.at(run, i)), weight, sums[i*tapGroup+t])
				}
			}
		})
		for i := range vectors {
			s := sums[i*tapGroup:]
			e.store(e.apply(e.VADDPS, e.apply(e.VADDPS, s[0], s[1]), e.apply(e.VADDPS, s[2], s[3])), e.at(v, i))
		}
	}, v, m)
}

func (e *emitter) spread(v, m, cols reg.Register) {
	e.sweep(cols, 2, func(vectors int) {
		var x []vector
		for i := range vectors {
			x = append(x, e.load(e.at(v, i)))
		}
		e.eachTaps(m, func(runs []reg.Register, weights mem) {
			for t, run := range runs {
				weight := e.broadcast(weights.Offset(4 * t))
				for i := range vectors {
					sum := e.load(e.at(run, i))
					e.VFMADD231PS(x[i], weight, sum)
					e.store(sum, e.at(run, i))
				}
			}
		})
	}, v, m)
}

func (e *emitter) dots(v, m, cols reg.Register) {
	e.eachTaps(m, func(runs []reg.Register, weights mem) {
		sums, from := e.zeros(len(runs)), e.copyOf(v)
		e.sweep(e.copyOf(cols), 1, func(int) {
			x := e.load(e.at(from, 0))
			for t, run := range runs {
				e.VFMADD231PS(e.load(e.at(run, 0)), x, sums[t])
			}
		}, append(runs, from)...)
		if len(runs) == 1 { // through the same additions, so that it has the same bits
			e.VMOVSS(e.foldFour(sums[0], sums[0], sums[0], sums[0]), weights)
		} else {
			e.VMOVUPS(e.foldFour(sums[0], sums[1], sums[2], sums[3]), weights)
		}
	})
}

// foldFour adds up each of four vectors, by transposing them as it goes.
func (e *emitter) foldFour(a, b, c, d vector) reg.Register {
	interleave := func(low, high func(...operand.Op), x, y vector) vector {
		return e.apply(e.VADDPS, e.apply(low, x, y), e.apply(high, x, y))
	}
	sums := interleave(e.VUNPCKLPD, e.VUNPCKHPD, interleave(e.VUNPCKLPS, e.VUNPCKHPS, a, b), interleave(e.VUNPCKLPS, e.VUNPCKHPS, c, d))
	half, quarter := e.YMM(), e.XMM()
	if e.wide() {
		e.VEXTRACTF32X8(operand.U8(1), sums, half)
		e.VADDPS(half, sums.AsY(), sums.AsY())
		e.VEXTRACTF32X4(operand.U8(1), sums.AsY(), quarter)
	} else {
		e.VEXTRACTF128(operand.U8(1), sums, quarter)
	}
	e.VADDPS(sums.AsX(), quarter, quarter)
	return quarter
}
