package main

import "strconv"

// An encoding is an instruction that Go's assembler lacks, in Arm's own syntax. Its
// registers go in at bits 0, 5 and 16.
type encoding struct {
	bits   uint32
	syntax string
}

func onOne(bits uint32, name string) encoding { return encoding{bits, name + " v%d.4s, v%d.4s"} }

func onTwo(bits uint32, name string) encoding {
	return encoding{bits, name + " v%d.4s, v%d.4s, v%d.4s"}
}

func onBits(bits uint32, name string) encoding {
	return encoding{bits, name + " v%d.16b, v%d.16b, v%d.16b"}
}

var (
	neonOps = map[op]encoding{
		add: onTwo(0x4e20d400, "fadd"), sub: onTwo(0x4ea0d400, "fsub"), mul: onTwo(0x6e20dc00, "fmul"), div: onTwo(0x6e20fc00, "fdiv"),
		maximum: onTwo(0x4e20f400, "fmax"), minimum: onTwo(0x4ea0f400, "fmin"),
		and: onBits(0x4e201c00, "and"), xor: onBits(0x6e201c00, "eor"), addInts: onTwo(0x4ea08400, "add"), subInts: onTwo(0x6ea08400, "sub"),
		sqrt: onOne(0x6ea1f800, "fsqrt"), floor: onOne(0x4e219800, "frintm"), toInts: onOne(0x4e21a800, "fcvtns"), toFloats: onOne(0x4e21d800, "scvtf"),
	}
	// neonTests compare their second operand with their first.
	neonTests = map[condition]encoding{equal: onTwo(0x4e20e400, "fcmeq"), less: onTwo(0x6ea0e400, "fcmgt"), lessEqual: onTwo(0x6e20e400, "fcmge")}

	addPairs      = onTwo(0x6e20d400, "faddp")
	toHalves      = encoding{0x0e216800, "fcvtn v%d.4h, v%d.4s"}
	fromHalves    = encoding{0x0e217800, "fcvtl v%d.4s, v%d.4h"}
	toBF16        = encoding{0x0f108400, "shrn v%d.4h, v%d.4s, #16"}
	fromBF16      = encoding{0x2e613800, "shll v%d.4s, v%d.4h, #16"}
	loadIndexed   = encoding{0x3ce06800, "ldr q%d, [x%d, x%d]"}
	storeIndexed  = encoding{0x3ca06800, "str q%d, [x%d, x%d]"}
	addTimesFirst = encoding{0x4f801000, "fmla v%d.4s, v%d.4s, v%d.s[0]"}
)

func (a *arm) encode(e encoding, registers ...any) {
	a.body = append(a.body, line{format: e.syntax, bits: e.bits, operands: registers})
}

// encoded runs an instruction whose result is a new vector.
func (a *arm) encoded(e encoding, operands ...any) vector {
	a.made++
	a.encode(e, append([]any{vector(a.made)}, operands...)...)
	return vector(a.made)
}

// newVector runs an instruction whose last operand is a new vector.
func (a *arm) newVector(format string, operands ...any) vector {
	a.made++
	a.emit(format, append(operands, vector(a.made))...)
	return vector(a.made)
}

// A tail stands in for masked loads and stores, without a branch. Each of the three lanes that a
// partial vector can have is moved alone, and one beyond the end takes the address of the last.
type tail struct {
	offsets [3]word // of lanes 1 and 2
	mask    vector
}

func (a *arm) setTail(n word) {
	count := a.newWord("AND $3, R%d", n)
	last := a.newWord("SUB $1, R%d", count)
	a.tail.offsets[2] = a.newWord("LSL $2, R%d", last)
	a.tail.offsets[1] = a.newWord("AND $4, R%d", a.newWord("LSL $1, R%d", count))

	// A lane is wanted if its number less the count is negative.
	numbers := a.newVector("VMOVQ $0x100000000, $0x300000002, V%d")
	a.tail.mask = a.shift(a.apply(subInts, numbers, a.newVector("VDUP R%d, V%d.S4", count)), -31)
}

func (a *arm) lane(p word, i int) word { return a.newWord("ADD R%d, R%d", a.tail.offsets[i], p) }

func (a *arm) read(from mem, partial bool) vector {
	if !partial && from.indexed() {
		return a.encoded(loadIndexed, from.base, from.index)
	} else if !partial {
		format, operands := a.operand(from)
		return a.newVector("FMOVQ "+format+", F%d", operands...)
	}
	p := a.pointer(from)
	v := a.newVector("FMOVS (R%d), F%d", p)
	for _, i := range []int{1, 2} {
		a.emit("VLD1 (R%d), V%d.S[%d]", a.lane(p, i), v, i)
	}
	return a.apply(and, v, a.tail.mask)
}

// write goes from the last lane to the first, so that one which is not wanted is written over.
func (a *arm) write(v vector, to mem, partial bool) {
	switch {
	case partial:
		p := a.pointer(to)
		for _, i := range []int{2, 1} {
			a.emit("VST1 V%d.S[%d], (R%d)", v, i, a.lane(p, i))
		}
		a.put("FMOVS", v, mem{base: p})
	case to.indexed():
		a.encode(storeIndexed, v, to.base, to.index)
	default:
		a.put("FMOVQ", v, to)
	}
}

func (a *arm) readBF16(from mem) vector {
	return a.encoded(fromBF16, a.newVector("FMOVD (R%d), F%d", a.pointer(from)))
}

func (a *arm) writeBF16(v vector, to mem) { a.put("FMOVD", a.encoded(toBF16, v), to) }

func (a *arm) put(instruction string, v vector, to mem) {
	format, operands := a.operand(to)
	a.emit(instruction+" F%d, "+format, append([]any{v}, operands...)...)
}

// blend uses up the mask.
func (a *arm) blend(mask, yes, no vector) vector {
	a.emit("VBSL V%d.B16, V%d.B16, V%d.B16", no, yes, mask)
	return mask
}

func (a *arm) fillTail(v, fill vector) vector { return a.blend(a.clone(a.tail.mask), v, fill) }

func (a *arm) choose(x vector, t condition, y, yes, no vector) vector {
	if t == isNaN {
		return a.choose(x, equal, x, no, yes)
	}
	return a.blend(a.encoded(neonTests[t], y, x), yes, no)
}

func (a *arm) broadcast(from mem) vector {
	return a.newVector("VLD1R (R%d), [V%d.S4]", a.pointer(from))
}

// factor fills only the first lane, which leaves the vector units free.
func (a *arm) factor(from mem) vector {
	format, operands := a.operand(from)
	v := a.newVector("FMOVS "+format+", F%d", operands...)
	a.factors[v] = true
	return v
}

// bits makes every constant at the start of the function: there are registers enough.
func (a *arm) bits(pattern uint32) vector {
	if _, made := a.constants[pattern]; !made {
		a.prologue, a.body = a.body, a.prologue
		a.constants[pattern] = a.newVector("VDUP R%d, V%d.S4", a.newWord("MOVD $%#x", pattern))
		a.prologue, a.body = a.body, a.prologue
	}
	return a.constants[pattern]
}

func (a *arm) variable(pattern uint32) vector { return a.clone(a.bits(pattern)) }

func (a *arm) pin(uint32) {}

const moveVector = "VMOV V%d.B16, V%d.B16"

func (a *arm) clone(v vector) vector { return a.newVector(moveVector, v) }

func (a *arm) move(from, to vector) { a.emit(moveVector, from, to) }

func (a *arm) apply(o op, x, y vector) vector { return a.encoded(neonOps[o], x, y) }

func (a *arm) unary(o op, x vector) vector {
	if o == roundFloat16 {
		return a.encoded(fromHalves, a.encoded(toHalves, x))
	}
	return a.encoded(neonOps[o], x)
}

func (a *arm) shift(x vector, by int) vector {
	if by < 0 {
		return a.encoded(encoding{0x4f000400 | uint32(64+by)<<16, "sshr v%d.4s, v%d.4s, #" + strconv.Itoa(-by)}, x)
	}
	return a.newVector("VSHL $%d, V%d.S4, V%d.S4", by, x)
}

func (a *arm) accumulate(sum, x, y vector) {
	if a.factors[y] {
		a.encode(addTimesFirst, sum, x, y)
	} else {
		a.emit("VFMLA V%d.S4, V%d.S4, V%d.S4", y, x, sum)
	}
}

func (a *arm) subtractProduct(sum, x, y vector) { a.emit("VFMLS V%d.S4, V%d.S4, V%d.S4", y, x, sum) }

func (a *arm) fold(v vector, combine func(x, y vector) vector, to mem) {
	v = combine(v, a.newVector("VEXT $8, V%d.B16, V%d.B16, V%d.B16", v, v))
	a.put("FMOVS", combine(v, a.newVector("VREV64 V%d.S4, V%d.S4", v)), to)
}

func (a *arm) horizontalSums(vectors []vector, to mem) {
	pair := func(i int) vector { return a.encoded(addPairs, vectors[i%len(vectors)], vectors[(i+1)%len(vectors)]) }
	a.put(map[int]string{1: "FMOVS", 4: "FMOVQ"}[len(vectors)], a.encoded(addPairs, pair(0), pair(2)), to)
}

// transpose interleaves each row with the next but one, twice.
func (a *arm) transpose(to, toRow, from, fromRow word) {
	var rows [4]vector
	for i := range rows {
		rows[i] = a.read(mem{base: from}, false)
		a.advance(from, fromRow)
	}
	for range 2 {
		before := rows
		for i := range rows {
			rows[i] = a.newVector("VZIP%d V%d.S4, V%d.S4, V%d.S4", 1+i%2, before[i/2+2], before[i/2])
		}
	}
	for _, row := range rows {
		a.write(row, mem{base: to}, false)
		a.advance(to, toRow)
	}
}
