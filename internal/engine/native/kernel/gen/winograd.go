package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

func (e *emitter) winogradKernels(set io.Writer) {
	const strides = "tiles, channels, dstTile, dstRow, dstCol, srcTile, srcRow, srcCol int)"
	fmt.Fprintln(set, "transforms: [transformCount]transformFunc{")
	for _, t := range transforms() {
		fmt.Fprintf(set, "%s: %s,\n", t.name, e.function(t.name, "func(dst, src, bias *float32, "+strides, func() { e.transformKernel(t, source{}) }))
	}
	fmt.Fprintln(set, "},\nimageTransforms: [transformCount][2][2]imageTransformFunc{")
	for _, t := range transforms() {
		if t.name != "InputTransform" && t.name != "OutputGradTransform" {
			continue
		}
		emit := func(suffix string, from source) string {
			return e.function(t.name+suffix, "func(dst, src *float32, offset int, mask uint64, "+strides, func() { e.transformKernel(t, from) })
		}
		fmt.Fprintf(set, "%s: {{nil, %s}, {%s, %s}},\n", t.name,
			emit("Masked", source{masked: true}), emit("BF16", source{bf16: true}), emit("BF16Masked", source{bf16: true, masked: true}))
	}
	fmt.Fprintln(set, "},")
}

// A source is how a transform reads. Bfloat16 comes only in whole vectors. A mask has a bit for each pixel that exists.
type source struct{ bf16, masked bool }

// transformKernel emits a kernel.transformFunc or imageTransformFunc: M·X·Mᵀ, one vector of channels at a time.
func (e *emitter) transformKernel(t transform, from source) {
	out, in := len(t.matrix), len(t.matrix[0])

	// M·X does not fit the registers, so it passes through an aligned block of stack.
	half := e.local(out * in)

	if e.registers > 16 {
		for _, x := range slices.Concat(t.matrix...) {
			if x != 0 && math.Abs(x) != 1 {
				e.pin(bitsOf(math.Abs(x)))
			}
		}
	}
	e.setTail(e.arg("channels"))
	dstTile, srcTile := e.arg("dst"), e.arg("src")
	if from != (source{}) {
		e.advance(srcTile, e.arg("offset"))
	}
	e.repeat(e.arg("tiles"), func() {
		dst, src := e.copyOf(dstTile), e.copyOf(srcTile)
		pointers, bias, mask := []word{dst, src}, word(0), word(0)
		if t.biased {
			bias = e.arg("bias")
			pointers = append(pointers, bias)
		} else if from.masked {
			mask = e.arg("mask")
		}
		body := func(load func(mem) vector) {
			e.lines(src, "srcCol", "srcRow", in, func(col int, element func(int) mem) {
				x := make([]vector, in)
				for row := range x {
					if !from.masked {
						x[row] = load(element(row))
						continue
					}
					absent := e.newLabel()
					x[row] = e.variable(0)
					e.jumpUnlessBit(mask, row*in+col, absent)
					e.move(load(element(row)), x[row])
					e.label(absent)
				}
				e.multiply(t.matrix, x, func(row int, y vector) { e.write(y, e.at(half, row*in+col), false) })
			})
			e.lines(dst, "dstRow", "dstCol", out, func(row int, element func(int) mem) {
				x := make([]vector, in)
				for col := range x {
					x[col] = e.read(e.at(half, row*in+col), false)
				}
				e.multiply(t.matrix, x, func(col int, y vector) {
					if t.biased {
						y = e.apply(add, y, e.load(e.at(bias, 0)))
					}
					e.store(y, element(col))
				})
			})
		}
		if from.bf16 {
			e.whileAtLeast(e.arg("channels"), e.lanes, func() {
				body(e.readBF16)
				e.advanceBy(dst, e.vectorBytes())
				e.advanceBy(src, e.vectorBytes()/2)
			})
		} else {
			e.sweep(e.arg("channels"), 1, func(int) { body(e.load) }, pointers...)
		}
		e.advance(dstTile, e.arg("dstTile"))
		e.advance(srcTile, e.arg("srcTile"))
	})
}

// lines visits the n lines of an n×n grid at p. The arguments named between and
// along hold the strides from line to line and from element to element.
func (e *emitter) lines(p word, between, along string, n int, visit func(line int, element func(int) mem)) {
	p = e.copyOf(p)
	next, element := e.arg(between), e.multiples(e.arg(along), n)
	for line := range n {
		visit(line, func(i int) mem { return element(p, i) })
		e.advance(p, next)
	}
}

// multiply hands each element of m·x to emit. Where two neighbouring rows or
// columns of m differ only in signs, they share one sum and one difference.
func (e *emitter) multiply(m matrix, x []vector, emit func(i int, y vector)) {
	columns := m.transposed()
	for j := 0; j+1 < len(columns); j++ {
		if even, odd, ok := split(columns[j], columns[j+1]); ok {
			columns[j], columns[j+1] = even, odd
			x[j], x[j+1] = e.apply(add, x[j], x[j+1]), e.apply(sub, x[j], x[j+1])
			j++
		}
	}
	m = columns.transposed()
	for i := 0; i < len(m); i++ {
		if i+1 < len(m) {
			if even, odd, ok := split(m[i], m[i+1]); ok {
				a, b := e.dot(even, x), e.dot(odd, x)
				emit(i, e.apply(add, a, b))
				emit(i+1, e.apply(sub, a, b))
				i++
				continue
			}
		}
		emit(i, e.dot(m[i], x))
	}
}

// split writes a as even + odd and b as even - odd, if they differ only in signs.
func split(a, b []float64) (even, odd []float64, ok bool) {
	even, odd = make([]float64, len(a)), make([]float64, len(a))
	for i := range a {
		switch float32(a[i]) {
		case float32(b[i]):
			even[i] = a[i]
		case float32(-b[i]):
			odd[i] = a[i]
		default:
			return nil, nil, false
		}
	}
	return even, odd, true
}

// dot returns Σ weights[i]·x[i], starting from a weight of 1 to save a product.
func (e *emitter) dot(weights []float64, x []vector) vector {
	first := slices.Index(weights, 1)
	var sum vector
	if first >= 0 {
		sum = e.clone(x[first])
	} else {
		first = slices.IndexFunc(weights, func(w float64) bool { return w != 0 })
		sum = e.apply(mul, x[first], e.constant(weights[first]))
	}
	for i, w := range weights {
		switch {
		case i == first || w == 0:
		case w > 0:
			e.accumulate(sum, e.constant(w), x[i])
		default:
			e.subtractProduct(sum, e.constant(-w), x[i])
		}
	}
	return sum
}
