package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type instruction = func(...operand.Op)

func (x *x86) register() reg.VecVirtual {
	if x.wide() {
		return x.ZMM()
	}
	return x.YMM()
}

// newVector runs an instruction whose last operand is a new vector.
func (x *x86) newVector(i instruction, operands ...operand.Op) vector {
	x.vectors = append(x.vectors, x.register())
	i(append(operands, x.vectors[len(x.vectors)-1])...)
	return vector(len(x.vectors) - 1)
}

func (x *x86) setTail(n word) {
	lanes := x.copyOf(n)
	x.ANDQ(operand.U8(x.lanes-1), x.words[lanes])
	if x.wide() {
		x.tail = x.firstLanes(lanes)
		return
	}
	count, scratch := x.words[lanes], x.GP64()
	x.tail = x.YMM()
	x.LEAQ(x.masks.Offset(x.vectorBytes()), scratch)
	x.NEGQ(count)
	x.VMOVUPS(operand.Mem{Base: scratch, Index: count, Scale: 4}, x.tail)
}

func (x *x86) read(from mem, partial bool) vector {
	switch {
	case !partial:
		return x.newVector(x.VMOVUPS, x.mem(from))
	case x.wide():
		return x.newVector(func(o ...operand.Op) { x.VMOVUPS_Z(x.mem(from), x.tail, o[0]) })
	}
	return x.newVector(func(o ...operand.Op) { x.VMASKMOVPS(x.mem(from), x.tail, o[0]) })
}

func (x *x86) write(v vector, to mem, partial bool) {
	switch {
	case !partial:
		x.VMOVUPS(x.vectors[v], x.mem(to))
	case x.wide():
		x.VMOVUPS(x.vectors[v], x.tail, x.mem(to))
	default:
		x.VMASKMOVPS(x.vectors[v], x.tail, x.mem(to))
	}
}

func (x *x86) readBF16(from mem) vector { return x.shift(x.newVector(x.VPMOVZXWD, x.mem(from)), 16) }

func (x *x86) writeBF16(v vector, to mem) {
	shifted := x.vectors[x.shift(v, -16)]
	if x.wide() {
		x.VPMOVDW(shifted, x.mem(to))
		return
	}
	half := x.XMM()
	x.VEXTRACTI128(operand.U8(1), shifted, half)
	x.VPACKSSDW(half, shifted.AsX(), half)
	x.VMOVDQU(half, x.mem(to))
}

func (x *x86) blend(mask reg.Register, yes, no vector) vector {
	if x.wide() {
		return x.newVector(x.VBLENDMPS, x.vectors[yes], x.vectors[no], mask)
	}
	return x.newVector(func(o ...operand.Op) { x.VBLENDVPS(mask, x.vectors[yes], x.vectors[no], o[0]) })
}

func (x *x86) fillTail(v, fill vector) vector { return x.blend(x.tail, v, fill) }

func (x *x86) choose(a vector, t condition, b, yes, no vector) vector {
	var mask reg.Register = x.K()
	if !x.wide() {
		mask = x.YMM()
	}
	x.VCMPPS(map[condition]operand.U8{equal: 0x00, less: 0x11, lessEqual: 0x12, isNaN: 0x03}[t], x.vectors[b], x.vectors[a], mask)
	return x.blend(mask, yes, no)
}

func (x *x86) broadcast(from mem) vector { return x.newVector(x.VBROADCASTSS, x.mem(from)) }

func (x *x86) factor(from mem) vector { return x.broadcast(from) }

func (x *x86) variable(pattern uint32) vector {
	if _, ok := x.constants[pattern]; !ok {
		x.constants[pattern] = x.ConstData(fmt.Sprintf("%s_%08x", x.name, pattern), operand.U32(pattern))
	}
	return x.newVector(x.VBROADCASTSS, x.constants[pattern])
}

func (x *x86) bits(pattern uint32) vector {
	if v, ok := x.pinned[pattern]; ok {
		return v
	}
	return x.variable(pattern)
}

func (x *x86) pin(pattern uint32) { x.pinned[pattern] = x.bits(pattern) }

func (x *x86) clone(v vector) vector { return x.newVector(x.VMOVAPS, x.vectors[v]) }

func (x *x86) move(from, to vector) { x.VMOVAPS(x.vectors[from], x.vectors[to]) }

func (x *x86) apply(o op, a, b vector) vector {
	return x.newVector(map[op]instruction{
		add: x.VADDPS, sub: x.VSUBPS, mul: x.VMULPS, div: x.VDIVPS, maximum: x.VMAXPS, minimum: x.VMINPS,
		and: x.VANDPS, xor: x.VXORPS, addInts: x.VPADDD, subInts: x.VPSUBD, ldexp: x.VSCALEFPS,
	}[o], x.vectors[b], x.vectors[a])
}

func (x *x86) unary(o op, a vector) vector {
	const toNearest, down = operand.U8(0), operand.U8(1)
	switch {
	case o == floor && x.wide():
		return x.newVector(x.VRNDSCALEPS, down, x.vectors[a])
	case o == floor:
		return x.newVector(func(o ...operand.Op) { x.VROUNDPS(down, x.vectors[a], o[0]) })
	case o == roundFloat16:
		narrow := x.XMM()
		if x.wide() {
			narrow = x.YMM()
		}
		x.VCVTPS2PH(toNearest, x.vectors[a], narrow)
		return x.newVector(x.VCVTPH2PS, narrow)
	}
	return x.newVector(map[op]instruction{sqrt: x.VSQRTPS, toInts: x.VCVTPS2DQ, toFloats: x.VCVTDQ2PS}[o], x.vectors[a])
}

func (x *x86) shift(a vector, by int) vector {
	if by < 0 {
		return x.newVector(x.VPSRAD, operand.U8(-by), x.vectors[a])
	}
	return x.newVector(x.VPSLLD, operand.U8(by), x.vectors[a])
}

func (x *x86) accumulate(sum, a, b vector) { x.VFMADD231PS(x.vectors[a], x.vectors[b], x.vectors[sum]) }

func (x *x86) subtractProduct(sum, a, b vector) {
	x.VFNMADD231PS(x.vectors[a], x.vectors[b], x.vectors[sum])
}

func (x *x86) fold(v vector, combine func(a, b vector) vector, to mem) {
	const swapHalves, swapNeighbours = operand.U8(0b01_00_11_10), operand.U8(0b10_11_00_01)
	if x.wide() {
		v = combine(v, x.newVector(x.VSHUFF32X4, swapHalves, x.vectors[v], x.vectors[v]))
		v = combine(v, x.newVector(x.VSHUFF32X4, swapNeighbours, x.vectors[v], x.vectors[v]))
	} else {
		v = combine(v, x.newVector(func(o ...operand.Op) { x.VPERM2F128(operand.U8(1), x.vectors[v], x.vectors[v], o[0]) }))
	}
	v = combine(v, x.newVector(x.VPERMILPS, swapHalves, x.vectors[v]))
	v = combine(v, x.newVector(x.VPERMILPS, swapNeighbours, x.vectors[v]))
	x.VMOVSS(x.vectors[v].AsX(), x.mem(to))
}

// horizontalSums transposes the vectors as it adds.
func (x *x86) horizontalSums(vectors []vector, to mem) {
	interleave := func(low, high instruction, a, b vector) vector {
		return x.apply(add, x.newVector(low, x.vectors[b], x.vectors[a]), x.newVector(high, x.vectors[b], x.vectors[a]))
	}
	pair := func(i int) vector {
		return interleave(x.VUNPCKLPS, x.VUNPCKHPS, vectors[i%len(vectors)], vectors[(i+1)%len(vectors)])
	}
	all := interleave(x.VUNPCKLPD, x.VUNPCKHPD, pair(0), pair(2))
	sums, half, quarter := x.vectors[all], x.YMM(), x.XMM()
	if x.wide() {
		x.VEXTRACTF32X8(operand.U8(1), sums, half)
		x.VADDPS(half, sums.AsY(), sums.AsY())
		x.VEXTRACTF32X4(operand.U8(1), sums.AsY(), quarter)
	} else {
		x.VEXTRACTF128(operand.U8(1), sums, quarter)
	}
	x.VADDPS(sums.AsX(), quarter, quarter)
	map[int]instruction{1: x.VMOVSS, 4: x.VMOVUPS}[len(vectors)](quarter, x.mem(to))
}

// transpose interleaves single floats, then pairs, then halves.
func (x *x86) transpose(to, toRow, from, fromRow word) {
	fresh := func() (v [8]reg.VecVirtual) {
		for i := range v {
			v[i] = x.YMM()
		}
		return v
	}
	rows, singles, pairs, halves := fresh(), fresh(), fresh(), fresh()
	for _, row := range rows {
		x.VMOVUPS(x.mem(mem{base: from}), row)
		x.advance(from, fromRow)
	}
	for i := 0; i < 8; i += 2 {
		x.VUNPCKLPS(rows[i+1], rows[i], singles[i])
		x.VUNPCKHPS(rows[i+1], rows[i], singles[i+1])
	}
	for i, first := range []int{0, 1, 4, 5} {
		x.VUNPCKLPD(singles[first+2], singles[first], pairs[2*i])
		x.VUNPCKHPD(singles[first+2], singles[first], pairs[2*i+1])
	}
	for i := range 4 {
		x.VPERM2F128(operand.U8(0x20), pairs[i+4], pairs[i], halves[i])
		x.VPERM2F128(operand.U8(0x31), pairs[i+4], pairs[i], halves[i+4])
	}
	for _, row := range halves {
		x.VMOVUPS(row, x.mem(mem{base: to}))
		x.advance(to, toRow)
	}
}
