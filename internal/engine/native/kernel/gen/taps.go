package main

import (
	"fmt"
	"io"
)

// tapGroup is how many taps are in flight at once, which hides the latency of their sums.
const tapGroup = 4

// tapKernels emits the kernel.tapsFunc family.
func (e *emitter) tapKernels(set io.Writer) {
	fmt.Fprintln(set, "taps: [tapOpCount]tapsFunc{")
	emit := func(op, kernel string, body func(v, m, cols word)) {
		fmt.Fprintf(set, "%s: %s,\n", op, e.function(kernel, "func(v, m, weights *float32, offsets *int, taps, cols int)", func() {
			cols := e.arg("cols")
			e.setTail(cols)
			body(e.arg("v"), e.arg("m"), cols)
		}))
	}
	emit("weightedSumTaps", "WeightedSum", e.weightedSum)
	emit("scatterAddTaps", "ScatterAdd", e.scatterAdd)
	emit("dotTaps", "Dots", e.dots)
	fmt.Fprintln(set, "},")
}

// eachTaps visits the taps in whole groups, then one by one, with the start of each one's run.
func (e *emitter) eachTaps(m word, visit func(runs []word, weights word)) {
	weights, offsets, left := e.arg("weights"), e.arg("offsets"), e.arg("taps")
	for _, size := range []int{tapGroup, 1} {
		e.whileAtLeast(left, size, func() {
			var runs []word
			for t := range size {
				runs = append(runs, e.address(mem{base: m, index: e.loadWord(mem{base: offsets, offset: 8 * t}), scale: 4}))
			}
			visit(runs, weights)
			e.advanceBy(offsets, 8*size)
			e.advanceBy(weights, 4*size)
		})
	}
}

func (e *emitter) zeros(n int) (vectors []vector) {
	for range n {
		vectors = append(vectors, e.variable(0))
	}
	return vectors
}

func (e *emitter) weightedSum(v, m, cols word) {
	e.sweep(cols, 2, func(vectors int) {
		sums := e.zeros(vectors * tapGroup)
		e.eachTaps(m, func(runs []word, weights word) {
			for t, run := range runs {
				weight := e.factor(mem{base: weights, offset: 4 * t})
				for i := range vectors {
					e.accumulate(sums[i*tapGroup+t], e.load(e.at(run, i)), weight)
				}
			}
		})
		for i := range vectors {
			s := sums[i*tapGroup:]
			e.store(e.apply(add, e.apply(add, s[0], s[1]), e.apply(add, s[2], s[3])), e.at(v, i))
		}
	}, v, m)
}

func (e *emitter) scatterAdd(v, m, cols word) {
	e.sweep(cols, 2, func(vectors int) {
		var x []vector
		for i := range vectors {
			x = append(x, e.load(e.at(v, i)))
		}
		e.eachTaps(m, func(runs []word, weights word) {
			for t, run := range runs {
				weight := e.factor(mem{base: weights, offset: 4 * t})
				for i := range vectors {
					sum := e.load(e.at(run, i))
					e.accumulate(sum, x[i], weight)
					e.store(sum, e.at(run, i))
				}
			}
		})
	}, v, m)
}

func (e *emitter) dots(v, m, cols word) {
	e.eachTaps(m, func(runs []word, weights word) {
		sums, from := e.zeros(len(runs)), e.copyOf(v)
		e.sweep(e.copyOf(cols), 1, func(int) {
			x := e.load(e.at(from, 0))
			for t, run := range runs {
				e.accumulate(sums[t], e.load(e.at(run, 0)), x)
			}
		}, append(runs, from)...)
		e.horizontalSums(sums, mem{base: weights})
	})
}
