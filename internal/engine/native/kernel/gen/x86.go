package main

import (
	"bytes"
	"fmt"
	"math"
	"regexp"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is the machine for AVX2 and AVX-512. avo allocates its registers.
type x86 struct {
	*build.Context
	isa
	words     []reg.Register
	vectors   []reg.VecVirtual
	masks     operand.Mem
	constants map[uint32]operand.Mem

	// Per function.
	pinned map[uint32]vector
	tail   reg.Register // selects the lanes of a partial vector
}

func newX86(target isa) *x86 {
	x := &x86{Context: build.NewContext(), isa: target, constants: map[uint32]operand.Mem{}}
	x.ConstraintExpr("!purego")
	if !x.wide() { // the table from which AVX2 reads its tail masks
		x.masks = x.StaticGlobal("laneMasks")
		x.DataAttributes(attr.RODATA | attr.NOPTR)
		for _, bits := range []uint64{math.MaxUint64, 0} {
			for range x.lanes / 2 {
				x.AppendDatum(operand.U64(bits))
			}
		}
	}
	return x
}

func (x *x86) wide() bool { return x.lanes == 16 }

func (x *x86) begin(name, signature string) {
	x.Function(name)
	x.Attributes(0)
	x.Pragma("noescape")
	x.SignatureExpr(signature)
	x.pinned = map[uint32]vector{}
}

func (x *x86) end() {
	x.VZEROUPPER()
	x.RET()
}

func (x *x86) result() (assembly, stubs []byte, err error) {
	file, err := x.Result()
	if err == nil {
		err = pass.Compile.Execute(file)
	}
	// render drops avo's own first line, which names the command's path.
	render := func(newPrinter printer.Builder) (text []byte) {
		if err == nil {
			text, err = newPrinter(printer.Config{Name: "gen", Pkg: "kernel"}).Print(file)
		}
		_, text, _ = bytes.Cut(text, []byte("\n\n"))
		return text
	}
	assembly, stubs = encodeBF16(render(printer.NewGoAsm)), render(printer.NewStubs)
	// avo hands out all 32 vector registers whatever the instruction set.
	if !x.wide() && regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b`).Match(assembly) {
		err = fmt.Errorf("a kernel needs more than %d vector registers", x.registers)
	}
	return assembly, stubs, err
}

// newWord makes one, and lets set give it its value.
func (x *x86) newWord(set func(to reg.Register)) word {
	x.words = append(x.words, x.GP64())
	set(x.words[len(x.words)-1])
	return word(len(x.words) - 1)
}

func (x *x86) mem(m mem) operand.Mem {
	if m.scale == 0 {
		return operand.Mem{Base: x.words[m.base], Disp: m.offset}
	}
	return operand.Mem{Base: x.words[m.base], Index: x.words[m.index], Scale: uint8(m.scale), Disp: m.offset}
}

func (x *x86) arg(name string) word {
	param := x.Param(name)
	if _, err := param.Resolve(); err != nil { // it is a slice
		param = param.Base()
	}
	return x.newWord(func(to reg.Register) { x.Load(param, to) })
}

func (x *x86) length(slice string) word {
	return x.newWord(func(to reg.Register) { x.Load(x.Param(slice).Len(), to) })
}

func (x *x86) local(vectors int) word {
	return x.newWord(func(to reg.Register) {
		x.LEAQ(x.AllocLocal((vectors+1)*x.vectorBytes()).Offset(x.vectorBytes()-1), to)
		x.ANDQ(operand.I8(-x.vectorBytes()), to)
	})
}

func (x *x86) copyOf(w word) word { return x.newWord(func(to reg.Register) { x.MOVQ(x.words[w], to) }) }

func (x *x86) address(m mem) word { return x.newWord(func(to reg.Register) { x.LEAQ(x.mem(m), to) }) }

func (x *x86) loadWord(from mem) word {
	return x.newWord(func(to reg.Register) { x.MOVQ(x.mem(from), to) })
}

func (x *x86) times(w word, factor int) word {
	return x.newWord(func(to reg.Register) { x.IMUL3Q(operand.U8(factor), x.words[w], to) })
}

func (x *x86) advance(w, by word) { x.ADDQ(x.words[by], x.words[w]) }

func (x *x86) advanceBy(w word, by int) {
	if by < 0 {
		x.SUBQ(operand.U32(-by), x.words[w])
	} else {
		x.ADDQ(operand.U32(by), x.words[w])
	}
}

// multiples needs registers only for 3 and 5, since an address can scale by the others.
func (x *x86) multiples(stride word, n int) func(p word, i int) mem {
	odd := map[int]word{}
	for i := 3; i < n; i += 2 {
		odd[i] = x.address(mem{base: stride, index: stride, scale: i - 1})
	}
	return func(p word, i int) mem {
		if index, ok := odd[i]; ok {
			return mem{base: p, index: index, scale: 1}
		}
		return mem{base: p, index: stride, scale: i}
	}
}

func (x *x86) prefetch(m mem) { x.PREFETCHT1(x.mem(m)) }

func (x *x86) label(name string) { x.Label(name) }

func (x *x86) jumpIf(w word, t condition, n int, to string) {
	if n == 0 {
		x.TESTQ(x.words[w], x.words[w])
	} else {
		x.CMPQ(x.words[w], operand.U32(n))
	}
	map[condition]func(operand.Op){equal: x.JZ, less: x.JL, notLess: x.JGE}[t](operand.LabelRef(to))
}

func (x *x86) jumpUnlessBit(w word, bit int, to string) {
	x.BTQ(operand.U8(bit), x.words[w])
	x.JCC(operand.LabelRef(to))
}

func (x *x86) countDown(w word, to string) {
	x.DECQ(x.words[w])
	x.JNZ(operand.LabelRef(to))
}
