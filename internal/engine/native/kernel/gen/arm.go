package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"strings"
)

// arm is the machine for NEON. avo has no arm64, so it lists instructions and allocates registers itself.
type arm struct {
	isa
	assembly, stubs bytes.Buffer
	err             error
	made            int // virtual registers
	factors         map[vector]bool

	// Per function.
	title          string
	offsets        map[string]int // of the arguments, by their names in assembly
	frame, args    int            // bytes
	prologue, body []line
	constants      map[uint32]vector
	tail           tail
}

func newArm(target isa) *arm { return &arm{isa: target, factors: map[vector]bool{}} }

func (a *arm) begin(name, signature string) {
	a.title, a.offsets, a.constants = name, map[string]int{}, map[uint32]vector{}
	a.frame, a.args, a.prologue, a.body = 0, 0, nil, nil
	fmt.Fprintf(&a.stubs, "\n//go:noescape\nfunc %s%s\n", name, strings.TrimPrefix(signature, "func"))
	for _, group := range regexp.MustCompile(`((?:\w+, )*\w+) (\S+?)[,)]`).FindAllStringSubmatch(signature, -1) {
		for param := range strings.SplitSeq(group[1], ", ") {
			parts := []string{""}
			if strings.HasPrefix(group[2], "[]") {
				parts = []string{"_base", "_len", "_cap"}
			}
			for _, part := range parts {
				a.offsets[param+part], a.args = a.args, a.args+8
			}
		}
	}
}

func (a *arm) end() {
	a.emit("RET")
	text, err := assemble(append(a.prologue, a.body...))
	if err != nil {
		a.err = cmp.Or(a.err, fmt.Errorf("%s: %w", a.title, err))
	}
	fmt.Fprintf(&a.assembly, "\nTEXT ·%s(SB), $%d-%d\n%s", a.title, a.frame, a.args, text)
}

func (a *arm) result() (assembly, stubs []byte, err error) {
	const constraint = "//go:build !purego\n"
	return fmt.Append(nil, constraint, &a.assembly), fmt.Append(nil, constraint, "\npackage kernel\n", &a.stubs), a.err
}

// emit adds an instruction in Go's syntax. Words and vectors among the operands stand for their numbers.
func (a *arm) emit(format string, operands ...any) {
	a.body = append(a.body, line{format: format, operands: operands})
}

// newWord runs an instruction whose last operand is a new word.
func (a *arm) newWord(format string, operands ...any) word {
	a.made++
	a.emit(format+", R%d", append(operands, word(a.made))...)
	return word(a.made)
}

func (a *arm) arg(name string) word {
	if _, plain := a.offsets[name]; !plain {
		name += "_base"
	}
	return a.newWord("MOVD %s+%d(FP)", name, a.offsets[name])
}

func (a *arm) length(slice string) word { return a.arg(slice + "_len") }

func (a *arm) local(vectors int) word {
	a.frame += (vectors + 1) * a.vectorBytes()
	end := a.newWord("MOVD $local-%d(SP)", a.frame-8)
	return a.newWord("AND $%d, R%d", -a.vectorBytes(), end)
}

func (a *arm) copyOf(w word) word { return a.newWord("MOVD R%d", w) }

func (a *arm) address(m mem) word {
	if m.scale == 0 {
		return a.newWord("ADD $%d, R%d", m.offset, m.base)
	}
	sum := a.newWord("ADD R%d<<%d, R%d", m.index, bits.Len(uint(m.scale))-1, m.base)
	if m.offset != 0 {
		a.advanceBy(sum, m.offset)
	}
	return sum
}

// pointer is address for reading only.
func (a *arm) pointer(m mem) word {
	if m.scale == 0 && m.offset == 0 {
		return m.base
	}
	return a.address(m)
}

func (m mem) indexed() bool { return m.scale == 1 && m.offset == 0 }

// operand spells an address, which can have an offset or an index that is not scaled.
func (a *arm) operand(m mem) (format string, operands []any) {
	switch {
	case m.scale == 0:
		return "%d(R%d)", []any{m.offset, m.base}
	case m.indexed():
		return "(R%d)(R%d)", []any{m.base, m.index}
	}
	return "(R%d)", []any{a.address(m)}
}

func (a *arm) loadWord(from mem) word {
	format, operands := a.operand(from)
	return a.newWord("MOVD "+format, operands...)
}

func (a *arm) times(w word, factor int) word {
	return a.newWord("MUL R%d, R%d", a.newWord("MOVD $%d", factor), w)
}

func (a *arm) advance(w, by word) { a.emit("ADD R%d, R%d", by, w) }

func (a *arm) advanceBy(w word, by int) { a.emit("ADD $%d, R%d", by, w) }

func (a *arm) multiples(stride word, n int) func(p word, i int) mem {
	indices := []word{stride, stride}
	for len(indices) < n {
		indices = append(indices, a.newWord("ADD R%d, R%d", stride, indices[len(indices)-1]))
	}
	return func(p word, i int) mem { return mem{base: p, index: indices[i], scale: min(i, 1)} }
}

func (a *arm) prefetch(m mem) { a.emit("PRFM (R%d), PLDL2KEEP", a.pointer(m)) }

func (a *arm) label(name string) { a.emit("%s:", target(name)) }

func (a *arm) jumpIf(w word, t condition, n int, to string) {
	a.emit("CMP $%d, R%d", n, w)
	a.emit(map[condition]string{equal: "BEQ", less: "BLT", notLess: "BGE"}[t]+" %s", target(to))
}

func (a *arm) jumpUnlessBit(w word, bit int, to string) {
	a.emit("TBZ $%d, R%d, %s", bit, w, target(to))
}

func (a *arm) countDown(w word, to string) {
	a.emit("SUBS $1, R%d", w)
	a.emit("BNE %s", target(to))
}
