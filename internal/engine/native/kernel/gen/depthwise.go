package main

import (
	"fmt"
	"io"
)

// depthwiseTile is kernel.DepthwiseTile. With the widest run of weights and one input, it fills the 16 registers of AVX2.
const depthwiseTile = 8

// depthwiseKernels emits the kernel.depthwiseFunc family, by width.
func (e *emitter) depthwiseKernels(set io.Writer) {
	const signature = "func(x, y, weights, ahead *float32, runs *int, count, tiles, channels, xStep, yStep, weightStep, aheadStep int)"
	emit := func(field, kernel string, body func(width int)) {
		fmt.Fprintf(set, "%s: [...]depthwiseFunc{\n", field)
		for _, width := range []int{1, 3, 5, 7} {
			fmt.Fprintf(set, "%d: %s,\n", width, e.function(fmt.Sprint(kernel, width), signature, func() { body(width) }))
		}
		fmt.Fprintln(set, "},")
	}
	emit("depthwise", "Depthwise", e.depthwise)
	emit("depthwiseGrad", "DepthwiseGrad", e.depthwiseGrad)
}

// eachVector runs body for each vector of channels, and moves some pointers along.
func (e *emitter) eachVector(body func(), pointers ...word) {
	e.whileAtLeast(e.arg("channels"), e.lanes, func() {
		body()
		for _, p := range pointers {
			e.advanceBy(p, e.vectorBytes())
		}
	})
}

// eachTapRun visits the start of each run's inputs and weights.
func (e *emitter) eachTapRun(x, weights word, visit func(x, weights word)) {
	runs := e.arg("runs")
	e.repeat(e.arg("count"), func() {
		start := func(base word, field int) word {
			return e.address(mem{base: base, index: e.loadWord(mem{base: runs, offset: 8 * field}), scale: 4})
		}
		visit(start(x, 0), start(weights, 1))
		e.advanceBy(runs, 16)
	})
}

// next loads a vector, and moves its pointer on by a step.
func (e *emitter) next(p, step word) vector {
	v := e.load(e.at(p, 0))
	e.advance(p, step)
	return v
}

// prefetchAhead asks for a little more of what the caller will read next.
func (e *emitter) prefetchAhead(ahead word) {
	step := e.arg("aheadStep")
	for range 3 {
		e.prefetch(e.at(ahead, 0))
		e.advance(ahead, step)
	}
}

// depthwise keeps a tile of sums in registers, and slides each run of weights over the inputs.
func (e *emitter) depthwise(width int) {
	xTile, yTile, xStep, ahead := e.arg("x"), e.arg("y"), e.arg("xStep"), e.arg("ahead")
	e.repeat(e.arg("tiles"), func() {
		x, y, weights := e.copyOf(xTile), e.copyOf(yTile), e.arg("weights")
		e.eachVector(func() {
			sums := []vector{e.load(e.at(weights, 0))}
			for len(sums) < depthwiseTile {
				sums = append(sums, e.clone(sums[0]))
			}
			e.eachTapRun(x, weights, func(x, weights word) {
				var taps []vector
				weightStep := e.arg("weightStep")
				for range width {
					taps = append(taps, e.next(weights, weightStep))
				}
				for i := range depthwiseTile + width - 1 {
					input := e.next(x, xStep)
					for k := max(i-depthwiseTile+1, 0); k <= min(i, width-1); k++ {
						e.accumulate(sums[i-k], input, taps[k])
					}
				}
				e.prefetchAhead(ahead)
			})
			to, yStep := e.copyOf(y), e.arg("yStep")
			for _, sum := range sums {
				e.store(sum, e.at(to, 0))
				e.advance(to, yStep)
			}
		}, x, y, weights)
		e.advance(xTile, e.times(xStep, depthwiseTile))
		e.advance(yTile, e.times(e.arg("yStep"), depthwiseTile))
	})
}

// depthwiseGrad keeps a run's sums in registers along the whole line. A short run has several copies of
// them, which hides the latency of their additions.
func (e *emitter) depthwiseGrad(width int) {
	copies := max(6/width, 1)
	x, y, weights, xStep, yStep := e.arg("x"), e.arg("y"), e.arg("weights"), e.arg("xStep"), e.arg("yStep")
	ahead := e.arg("ahead")
	e.eachVector(func() {
		e.eachTapRun(x, weights, func(xTile, weights word) {
			sums, dy := e.zeros(copies*width), e.copyOf(y)
			e.repeat(e.arg("tiles"), func() {
				var gradients []vector
				from := e.copyOf(xTile)
				for i := range depthwiseTile + width - 1 {
					if i < depthwiseTile {
						gradients = append(gradients, e.next(dy, yStep))
					}
					input := e.next(from, xStep)
					for k := max(i-depthwiseTile+1, 0); k <= min(i, width-1); k++ {
						e.accumulate(sums[i%copies*width+k], input, gradients[i-k])
					}
				}
				e.advance(xTile, e.times(xStep, depthwiseTile))
				e.prefetchAhead(ahead)
			})
			weightStep := e.arg("weightStep")
			for k := range width {
				total := sums[k]
				for i := 1; i < copies; i++ {
					total = e.apply(add, total, sums[i*width+k])
				}
				e.store(e.apply(add, total, e.load(e.at(weights, 0))), e.at(weights, 0))
				e.advance(weights, weightStep)
			}
		})
	}, x, y, weights)
}
