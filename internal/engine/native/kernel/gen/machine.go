package main

// A vector and a word are virtual registers, of floats and of one integer or pointer.
type (
	vector int
	word   int
)

// A mem is the address base + index·scale + offset. It has no index if scale is 0.
type mem struct {
	base, index   word
	scale, offset int
}

// An op works on each lane alone.
type op int

const (
	add op = iota
	sub
	mul
	div
	maximum // keeps a NaN of its second operand, and perhaps not one of its first
	minimum
	and
	xor
	addInts
	subInts
	ldexp // a·2ᵇ, where the instruction set has it

	sqrt // these take one operand
	floor
	toInts // rounds to the nearest
	toFloats
	roundFloat16
)

// A condition compares lanes, or a word with a number.
type condition int

const (
	equal condition = iota
	less
	lessEqual
	notLess // only for words
	isNaN   // only for lanes; of the first operand
)

// A machine is an instruction set, cut down to what the kernels are written in.
type machine interface {
	// begin starts a function, which end finishes.
	begin(name, signature string)
	end()
	// result gives the assembly of all functions, and the Go that declares them.
	result() (assembly, stubs []byte, err error)

	// arg reads an argument, or the start of a slice.
	arg(name string) word
	length(slice string) word
	// local gives aligned room on the stack.
	local(vectors int) word
	copyOf(w word) word
	address(m mem) word
	loadWord(from mem) word
	times(w word, factor int) word
	advance(w, by word)
	advanceBy(w word, by int)
	// multiples prepares to address p + i·stride, for i below n, which is at most 6.
	multiples(stride word, n int) func(p word, i int) mem
	// prefetch brings a line into the L2 cache.
	prefetch(m mem)

	label(name string)
	jumpIf(w word, t condition, n int, to string)
	jumpUnlessBit(w word, bit int, to string)
	// countDown takes 1 from w, and jumps unless that leaves 0.
	countDown(w word, to string)

	// setTail sets the mask of partial loads and stores, which touch the first n % lanes lanes.
	setTail(n word)
	// read zeroes the lanes that a partial load leaves out, and fillTail replaces them.
	read(from mem, partial bool) vector
	fillTail(v, fill vector) vector
	write(v vector, to mem, partial bool)
	// readBF16 widens a vector's worth of bfloat16. writeBF16 keeps the upper half of each lane.
	readBF16(from mem) vector
	writeBF16(v vector, to mem)
	broadcast(from mem) vector
	// factor is broadcast for a value that is only ever the b of accumulate.
	factor(from mem) vector
	// bits gives a read-only vector with a pattern in every lane, and variable one that may change.
	bits(pattern uint32) vector
	variable(pattern uint32) vector
	// pin asks for a pattern to stay in a register for the rest of the function.
	pin(pattern uint32)

	clone(v vector) vector
	move(from, to vector)
	apply(o op, a, b vector) vector
	unary(o op, a vector) vector
	// shift moves integers left, or right with their sign if by is negative.
	shift(a vector, by int) vector
	// accumulate adds a·b to sum, and subtractProduct subtracts it, as one fused multiply-add (FMA).
	accumulate(sum, a, b vector)
	subtractProduct(sum, a, b vector)
	// choose gives yes in the lanes where a condition of a and b holds, and no in the rest.
	choose(a vector, t condition, b, yes, no vector) vector

	// fold is a horizontal reduction: it combines all lanes into one float.
	fold(v vector, combine func(a, b vector) vector, to mem)
	// horizontalSums writes the sum of each of one or four vectors, by the same additions.
	horizontalSums(vectors []vector, to mem)
	// transpose copies one square, and leaves both pointers at the row after it.
	transpose(to, toRow, from, fromRow word)
}
