package main

import (
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// bf16Kernels emits kernel.bf16Kernels, for AVX-512 BF16.
func (e *emitter) bf16Kernels(set io.Writer, x *x86) {
	fmt.Fprintf(set, "\nvar %sBF16 = bf16Kernels{\n", e.name)
	e.gemmKernels(set, "BF16Gemm", func(sum, a, b vector) { x.VPDPWSSD(x.vectors[a], x.vectors[b], x.vectors[sum]) })
	// narrow rounds two vectors into one, the first into its low half.
	narrow := func(low, high vector) vector { return x.newVector(x.VPMADDUBSW, x.vectors[low], x.vectors[high]) }

	fmt.Fprintf(set, "pack: %s,\n", e.function("PackBF16", rowsSignature, func() {
		dst, src, cols := e.arg("dst"), e.arg("src"), e.arg("cols")
		// Fewer than two vectors are left at the end of a row, and they give up to one.
		left := e.copyOf(cols)
		x.ANDQ(operand.U8(2*e.lanes-1), x.words[left])
		low, high, half := x.firstLanes(left), x.K(), e.address(mem{base: left, offset: 1})
		x.KSHIFTRD(operand.U8(e.lanes), low, high)
		x.SHRQ(operand.U8(1), x.words[half])
		result := x.firstLanes(half)
		e.repeat(e.arg("rows"), func() {
			to, from := e.copyOf(dst), e.copyOf(src)
			e.whileAtLeast(e.copyOf(cols), 2*e.lanes, func() {
				e.store(narrow(e.load(e.at(from, 0)), e.load(e.at(from, 1))), e.at(to, 0))
				e.advanceBy(to, e.vectorBytes())
				e.advanceBy(from, 2*e.vectorBytes())
			})
			done := e.newLabel()
			e.jumpIf(left, equal, 0, done)
			x.tail = low
			first := e.read(e.at(from, 0), true)
			x.tail = high
			both := narrow(first, e.read(e.at(from, 1), true))
			x.tail = result
			e.write(both, e.at(to, 0), true)
			e.label(done)
			e.advance(dst, e.arg("dstRow"))
			e.advance(src, e.arg("srcRow"))
		})
	}))

	interleaving := x.StaticGlobal("interleaving")
	x.DataAttributes(attr.RODATA | attr.NOPTR)
	for lane := range e.lanes {
		x.AppendDatum(operand.U32(lane | (e.lanes+lane)<<16))
	}
	fmt.Fprintf(set, "packVNNI: %s,\n}\n", e.function("PackBF16VNNI", rowsSignature, func() {
		dst, src, cols, srcRow := e.arg("dst"), e.arg("src"), e.arg("cols"), e.arg("srcRow")
		order := x.newVector(x.VMOVUPS, interleaving)
		e.setTail(cols)
		e.repeat(e.arg("rows"), func() {
			to, from := e.copyOf(dst), e.copyOf(src)
			e.sweep(e.copyOf(cols), 1, func(int) {
				both := narrow(e.load(e.at(from, 0)), e.load(mem{base: from, index: srcRow, scale: 1}))
				e.store(x.newVector(x.VPERMW, x.vectors[both], x.vectors[order]), e.at(to, 0))
			}, to, from)
			e.advance(dst, e.arg("dstRow"))
			e.advance(src, e.times(srcRow, 2))
		})
	}))
}

// firstLanes gives a mask of n lanes, for n below 32.
func (x *x86) firstLanes(n word) reg.Register {
	mask, bits := x.K(), x.GP64()
	x.XORQ(bits, bits)
	x.BTSQ(x.words[n], bits)
	x.DECQ(bits)
	x.KMOVD(bits.As32(), mask)
	return mask
}

// Neither avo nor Go's assembler knows AVX-512 BF16. Two instructions that use
// their operands alike stand in for it until the registers have been allocated.
var standIns = map[string]struct {
	name           string
	prefix, opcode int
}{"VPDPWSSD": {"VDPBF16PS", 2, 0x52}, "VPMADDUBSW": {"VCVTNE2PS2BF16", 3, 0x72}}

var standInPattern = regexp.MustCompile(`(VPDPWSSD|VPMADDUBSW) +Z(\d+), Z(\d+), Z(\d+)`)

// encodeBF16 replaces each stand-in by the bytes of EVEX.512.0F38.W0 on three registers.
func encodeBF16(assembly []byte) []byte {
	return standInPattern.ReplaceAllFunc(assembly, func(line []byte) []byte {
		parts := standInPattern.FindStringSubmatch(string(line))
		var r [3]int
		for i := range r {
			r[i], _ = strconv.Atoi(parts[2+i]) // the pattern is a number
		}
		i, rm, v, dst := standIns[parts[1]], r[0], r[1], r[2]
		inverted := func(register, bit int) int { return ^register >> bit & 1 }
		p0 := inverted(dst, 3)<<7 | inverted(rm, 4)<<6 | inverted(rm, 3)<<5 | inverted(dst, 4)<<4 | 2
		p1 := (^v&15)<<3 | 1<<2 | i.prefix
		p2 := 2<<5 | inverted(v, 4)<<3
		operands := 3<<6 | (dst&7)<<3 | rm&7
		return fmt.Appendf(nil, "LONG $0x%02x%02x%02x62; WORD $0x%02x%02x // %s Z%d, Z%d, Z%d", p2, p1, p0, operands, i.opcode, i.name, rm, v, dst)
	})
}
