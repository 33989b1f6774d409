package main

import (
	"fmt"
	"math"
)

// isa describes an instruction set.
type isa struct {
	name, arch       string
	lanes, registers int
	tileRows         []int // rows of the tallest GEMM tile that is 1, 2, ... vectors wide
	keepsNaN         bool  // maximum and minimum keep that of either operand
	hasLdexp         bool
}

func (i isa) vectorBytes() int { return 4 * i.lanes }

// side is that of the squares which are transposed.
func (i isa) side() int { return min(i.lanes, 8) }

// An emitter writes each kernel once, for any machine.
type emitter struct {
	machine
	isa
	labels  int
	partial bool // loads and stores are of a last, partial vector
}

// function emits one, and returns its name.
func (e *emitter) function(kernel, signature string, body func()) string {
	e.labels = 0
	e.begin(e.name+kernel, signature)
	body()
	e.end()
	return e.name + kernel
}

func (e *emitter) newLabel() string {
	e.labels++
	return fmt.Sprint("l", e.labels)
}

// repeat runs body count times, at least once, and uses count up.
func (e *emitter) repeat(count word, body func()) {
	top := e.newLabel()
	e.label(top)
	body()
	e.countDown(count, top)
}

// whileAtLeast runs body and takes step from n, for as long as n has that much left.
func (e *emitter) whileAtLeast(n word, step int, body func()) {
	top, done := e.newLabel(), e.newLabel()
	e.jumpIf(n, less, step, done)
	e.label(top)
	body()
	e.advanceBy(n, -step)
	e.jumpIf(n, notLess, step, top)
	e.label(done)
}

// sweep covers n floats: body(k) handles k whole vectors, or one partial vector
// at the end, and then the pointers advance. setTail(n) must have come first.
func (e *emitter) sweep(n word, unroll int, body func(vectors int), pointers ...word) {
	for vectors := unroll; ; vectors = 1 {
		e.whileAtLeast(n, vectors*e.lanes, func() {
			body(vectors)
			for _, p := range pointers {
				e.advanceBy(p, vectors*e.vectorBytes())
			}
		})
		if vectors == 1 {
			break
		}
	}
	done := e.newLabel()
	e.jumpIf(n, equal, 0, done)
	e.partial = true
	body(1)
	e.partial = false
	e.label(done)
}

// at addresses the i-th vector after p.
func (e *emitter) at(p word, i int) mem { return mem{base: p, offset: i * e.vectorBytes()} }

func (e *emitter) load(from mem) vector { return e.read(from, e.partial) }

func (e *emitter) store(v vector, to mem) { e.write(v, to, e.partial) }

func bitsOf(x float64) uint32 { return math.Float32bits(float32(x)) }

func (e *emitter) constant(x float64) vector { return e.bits(bitsOf(x)) }

// mulAdd returns a*b + c in a new register.
func (e *emitter) mulAdd(a, b, c vector) vector {
	sum := e.clone(c)
	e.accumulate(sum, a, b)
	return sum
}
