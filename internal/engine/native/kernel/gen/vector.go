package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type (
	vector = reg.VecVirtual
	mem    = operand.Mem
)

// isa describes an instruction set.
type isa struct {
	name     string
	lanes    int
	tileRows []int // rows of the tallest GEMM tile that is 1, 2, ... vectors wide
}

func (i isa) wide() bool       { return i.lanes == 16 }
func (i isa) vectorBytes() int { return 4 * i.lanes }

// emitter hides what differs between AVX2 and AVX-512, so each kernel is written once.
type emitter struct {
	*build.Context
	isa
	masks     mem
	constants map[uint32]mem
	labels    int

	// Per function.
	pinned  map[uint32]vector // constants held in registers
	tail    reg.Register      // selects the lanes of a last, partial vector
	partial bool              // loads and stores go through tail
}

// Predicates of VCMPPS.
const (
	equal     = 0x00
	less      = 0x11
	lessEqual = 0x12
	unordered = 0x03
)

// begin starts a function and returns its name.
func (e *emitter) begin(kernel, signature string) string {
	name := e.name + kernel
	e.Function(name)
	e.Attributes(0)
	e.Pragma("noescape")
	e.SignatureExpr(signature)
	e.pinned = map[uint32]vector{}
	e.labels = 0
	return name
}

func (e *emitter) end() {
	e.VZEROUPPER()
	e.RET()
}

func (e *emitter) arg(name string) reg.Register { return e.Load(e.Param(name), e.GP64()) }

func (e *emitter) copyOf(r reg.Register) reg.Register {
	c := e.GP64()
	e.MOVQ(r, c)
	return c
}

func (e *emitter) newLabel() string {
	e.labels++
	return fmt.Sprint("l", e.labels)
}

// repeat runs body count times, at least once, and uses count up.
func (e *emitter) repeat(count reg.Register, body func()) {
	top := e.newLabel()
	e.Label(top)
	body()
	e.DECQ(count)
	e.JNZ(operand.LabelRef(top))
}

// whileAtLeast runs body and takes step from n, for as long as n has that much left.
func (e *emitter) whileAtLeast(n reg.Register, step int, body func()) {
	top, done := e.newLabel(), e.newLabel()
	e.CMPQ(n, operand.U32(step))
	e.JL(operand.LabelRef(done))
	e.Label(top)
	body()
	e.SUBQ(operand.U32(step), n)
	e.CMPQ(n, operand.U32(step))
	e.JGE(operand.LabelRef(top))
	e.Label(done)
}

// sweep covers n floats: body(k) handles k whole vectors, or one partial vector
// at the end, and then the pointers advance. setTail(n) must have come first.
func (e *emitter) sweep(n reg.Register, unroll int, body func(vectors int), pointers ...reg.Register) {
	for vectors := unroll; ; vectors = 1 {
		e.whileAtLeast(n, vectors*e.lanes, func() {
			body(vectors)
			for _, p := range pointers {
				e.ADDQ(operand.U32(vectors*e.vectorBytes()), p)
			}
		})
		if vectors == 1 {
			break
		}
	}
	done := e.newLabel()
	e.TESTQ(n, n)
	e.JZ(operand.LabelRef(done))
	e.partial = true
	body(1)
	e.partial = false
	e.Label(done)
}

// laneMasks declares the table from which AVX2 reads its tail masks.
func (e *emitter) laneMasks() {
	if e.wide() {
		return
	}
	e.masks = e.StaticGlobal("laneMasks")
	e.DataAttributes(attr.RODATA | attr.NOPTR)
	for _, bits := range []uint64{math.MaxUint64, 0} {
		for range e.lanes / 2 {
			e.AppendDatum(operand.U64(bits))
		}
	}
}

// setTail makes partial loads and stores touch the first n % lanes lanes.
func (e *emitter) setTail(n reg.Register) {
	count, scratch := e.copyOf(n), e.GP64()
	e.ANDQ(operand.U8(e.lanes-1), count)
	if e.wide() {
		e.tail = e.K()
		e.XORQ(scratch, scratch)
		e.BTSQ(count, scratch)
		e.DECQ(scratch)
		e.KMOVW(scratch.As32(), e.tail)
		return
	}
	e.tail = e.YMM()
	e.LEAQ(e.masks.Offset(e.vectorBytes()), scratch)
	e.NEGQ(count)
	e.VMOVUPS(mem{Base: scratch, Index: count, Scale: 4}, e.tail)
}

func (e *emitter) vector() vector {
	if e.wide() {
		return e.ZMM()
	}
	return e.YMM()
}

// at addresses the i-th vector after p.
func (e *emitter) at(p reg.Register, i int) mem { return mem{Base: p, Disp: i * e.vectorBytes()} }

func (e *emitter) load(from mem) vector {
	v := e.vector()
	e.loadInto(from, v)
	return v
}

// loadInto zeroes the lanes that a partial load leaves out.
func (e *emitter) loadInto(from mem, v vector) {
	switch {
	case !e.partial:
		e.VMOVUPS(from, v)
	case e.wide():
		e.VMOVUPS_Z(from, e.tail, v)
	default:
		e.VMASKMOVPS(from, e.tail, v)
	}
}

func (e *emitter) store(v vector, to mem) {
	switch {
	case !e.partial:
		e.VMOVUPS(v, to)
	case e.wide():
		e.VMOVUPS(v, e.tail, to)
	default:
		e.VMASKMOVPS(v, e.tail, to)
	}
}

func (e *emitter) broadcast(from mem) vector {
	v := e.vector()
	e.VBROADCASTSS(from, v)
	return v
}

// bits returns a read-only vector with the given pattern in every lane.
func (e *emitter) bits(pattern uint32) vector {
	if v, ok := e.pinned[pattern]; ok {
		return v
	}
	if e.constants == nil {
		e.constants = map[uint32]mem{}
	}
	if _, ok := e.constants[pattern]; !ok {
		e.constants[pattern] = e.ConstData(fmt.Sprintf("%s_%08x", e.name, pattern), operand.U32(pattern))
	}
	return e.broadcast(e.constants[pattern])
}

func (e *emitter) constant(x float64) vector { return e.bits(math.Float32bits(float32(x))) }

// pin keeps a constant in a register for the rest of the function.
func (e *emitter) pin(x float64) { e.pinned[math.Float32bits(float32(x))] = e.constant(x) }

// apply returns a op b in a new register.
func (e *emitter) apply(instruction func(...operand.Op), a, b vector) vector {
	v := e.vector()
	instruction(b, a, v)
	return v
}

func (e *emitter) unary(instruction func(...operand.Op), a vector) vector {
	v := e.vector()
	instruction(a, v)
	return v
}

func (e *emitter) shift(instruction func(...operand.Op), a vector, by uint8) vector {
	v := e.vector()
	instruction(operand.U8(by), a, v)
	return v
}

// mulAdd returns a*b + c in a new register.
func (e *emitter) mulAdd(a, b, c vector) vector {
	v := e.unary(e.VMOVAPS, c)
	e.VFMADD231PS(b, a, v)
	return v
}

// choose returns yes in the lanes where a predicate b holds, and no in the rest.
func (e *emitter) choose(a vector, predicate uint8, b, yes, no vector) vector {
	v := e.vector()
	if e.wide() {
		k := e.K()
		e.VCMPPS(operand.U8(predicate), b, a, k)
		e.VBLENDMPS(yes, no, k, v)
		return v
	}
	mask := e.vector()
	e.VCMPPS(operand.U8(predicate), b, a, mask)
	e.VBLENDVPS(mask, yes, no, v)
	return v
}

// fillTail replaces the lanes that a partial load left out.
func (e *emitter) fillTail(v, fill vector) vector {
	out := e.vector()
	if e.wide() {
		e.VBLENDMPS(v, fill, e.tail, out)
	} else {
		e.VBLENDVPS(e.tail, v, fill, out)
	}
	return out
}
