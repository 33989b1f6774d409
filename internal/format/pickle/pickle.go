// Package pickle reads Python's pickles, protocols 2 to 5, as inert data. A call is
// recorded and never made, so no class is unknown and no file can run code. Time and
// memory are in proportion to the bytes read, whatever lengths those claim.
package pickle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// A Value is nil, a bool, an int, a float64, a string (for bytes too), a [Global] or
// an [*Object]. An integer that does not fit an int is nil.
type Value = any

// A Global names a class or a function.
type Global struct{ Module, Name string }

// An Object is a container, or the result of a call. Objects may form cycles.
type Object struct {
	Maker   Global  // what was called; zero for a tuple, list, set or dict
	Args    []Value // of the call
	Items   []Value // of a tuple, list or set
	Entries []Value // of a dict: keys and values in turn
	State   Value   // usually a dict of the attributes
}

// As returns v if it is an object, and otherwise an empty one.
func As(v Value) *Object {
	if o, ok := v.(*Object); ok {
		return o
	}
	return &Object{}
}

// Get returns the value of a dict's key, or nil.
func (o *Object) Get(key string) Value {
	for entry := range slices.Chunk(o.Entries, 2) {
		if entry[0] == key {
			return entry[1]
		}
	}
	return nil
}

// maxInstructions bounds one pickle. A tensor takes about 30.
const maxInstructions = 1 << 22

// Decode reads the first pickle in data, and returns the bytes after it. Each
// reference to something outside the pickle is replaced by external's result for its id.
func Decode(data []byte, external func(id Value) Value) (value Value, rest []byte, err error) {
	m := &machine{data: data, memo: map[int]Value{}, external: external}
	for range maxInstructions {
		op := m.unsigned(1)
		if op == '.' {
			value = m.pop()
			return value, m.data, m.err
		}
		m.step(byte(op))
		if m.err != nil {
			return nil, nil, m.err
		}
	}
	return nil, nil, fmt.Errorf("its pickle has over %d instructions", maxInstructions)
}

// A machine keeps its first error, and gives harmless values after it.
type machine struct {
	data     []byte
	stack    []Value
	marks    []int // places in stack
	memo     map[int]Value
	external func(Value) Value
	err      error
}

// step follows one instruction. The comments give their names in Python's pickletools.
func (m *machine) step(op byte) {
	switch op {
	case 0x80: // PROTO
		m.take(1)
	case 0x95: // FRAME
		m.take(8)
	case '(': // MARK
		m.marks = append(m.marks, len(m.stack))
	case '0': // POP
		m.pop()
	case '1': // POP_MARK
		m.marked()

	case 'N': // NONE
		m.push(nil)
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		m.push(op == 0x88)
	case 'K': // BININT1
		m.push(m.unsigned(1))
	case 'M': // BININT2
		m.push(m.unsigned(2))
	case 'J': // BININT
		m.push(signed(m.take(4)))
	case 0x8a: // LONG1
		m.push(signed(m.counted(1)))
	case 0x8b: // LONG4
		m.push(signed(m.counted(4)))
	case 'I': // INT, which Python 2 used past 32 bits
		n, err := strconv.Atoi(m.line())
		m.check(err == nil, "a bad integer")
		m.push(n)
	case 'G': // BINFLOAT
		var bits uint64
		for _, b := range m.take(8) {
			bits = bits<<8 | uint64(b)
		}
		m.push(math.Float64frombits(bits))
	case 'U', 'C', 0x8c: // SHORT_BINSTRING, SHORT_BINBYTES, SHORT_BINUNICODE
		m.push(string(m.counted(1)))
	case 'T', 'B', 'X': // BINSTRING, BINBYTES, BINUNICODE
		m.push(string(m.counted(4)))
	case 0x8d, 0x8e, 0x96: // BINUNICODE8, BINBYTES8, BYTEARRAY8
		m.push(string(m.counted(8)))

	case ')', ']', '}', 0x8f: // EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT, EMPTY_SET
		m.push(&Object{})
	case 0x85, 0x86, 0x87: // TUPLE1, TUPLE2, TUPLE3
		m.push(&Object{Items: m.last(int(op - 0x84))})
	case 't', 0x91: // TUPLE, FROZENSET
		m.push(&Object{Items: m.marked()})
	case 'a': // APPEND
		m.addItems(m.last(1))
	case 'e', 0x90: // APPENDS, ADDITEMS
		m.addItems(m.marked())
	case 's': // SETITEM
		m.addEntries(m.last(2))
	case 'u': // SETITEMS
		m.addEntries(m.marked())

	case 'q': // BINPUT
		m.memo[m.unsigned(1)] = m.top()
	case 'r': // LONG_BINPUT
		m.memo[m.unsigned(4)] = m.top()
	case 0x94: // MEMOIZE
		m.memo[len(m.memo)] = m.top()
	case 'h': // BINGET
		m.recall(m.unsigned(1))
	case 'j': // LONG_BINGET
		m.recall(m.unsigned(4))

	case 'c': // GLOBAL
		m.push(Global{m.line(), m.line()})
	case 0x93: // STACK_GLOBAL
		name, _ := m.pop().(string)
		module, _ := m.pop().(string)
		m.push(Global{module, name})
	case 0x92: // NEWOBJ_EX, whose keyword arguments are dropped
		m.pop()
		fallthrough
	case 'R', 0x81: // REDUCE, NEWOBJ
		args := As(m.pop()).Items
		maker, _ := m.pop().(Global)
		m.push(&Object{Maker: maker, Args: args})
	case 'b': // BUILD
		state := m.pop()
		As(m.top()).State = state
	case 'Q': // BINPERSID
		m.push(m.external(m.pop()))
	default:
		m.check(false, fmt.Sprintf("the unknown instruction %#x", op))
	}
}

func (m *machine) check(ok bool, problem string) bool {
	if !ok && m.err == nil {
		m.err = errors.New("its pickle has " + problem)
	}
	return ok
}

func (m *machine) take(n int) (taken []byte) {
	if n < 0 || n > len(m.data) {
		m.data, m.err = nil, io.ErrUnexpectedEOF
		return nil
	}
	taken, m.data = m.data[:n], m.data[n:]
	return taken
}

func (m *machine) unsigned(size int) (n int) {
	for _, b := range slices.Backward(m.take(size)) {
		n = n<<8 | int(b)
	}
	return n
}

// counted takes a length of the given size, and then that many bytes.
func (m *machine) counted(size int) []byte { return m.take(m.unsigned(size)) }

func (m *machine) line() string {
	defer m.take(1)
	return string(m.take(bytes.IndexByte(m.data, '\n')))
}

// signed reads a little-endian two's complement number.
func signed(digits []byte) Value {
	if len(digits) > strconv.IntSize/8 {
		return nil
	}
	n, spare := 0, strconv.IntSize-8*len(digits)
	for _, b := range slices.Backward(digits) {
		n = n<<8 | int(b)
	}
	return n << spare >> spare
}

func (m *machine) push(v Value) { m.stack = append(m.stack, v) }

func (m *machine) top() Value {
	if !m.check(len(m.stack) > 0, "too few values") {
		return nil
	}
	return m.stack[len(m.stack)-1]
}

func (m *machine) pop() Value {
	v := m.top()
	m.stack = m.stack[:max(len(m.stack)-1, 0)]
	return v
}

// last pops n values, and returns them in the order that they were pushed.
func (m *machine) last(n int) []Value {
	if !m.check(0 <= n && n <= len(m.stack), "too few values") {
		return nil
	}
	values := slices.Clone(m.stack[len(m.stack)-n:])
	m.stack = m.stack[:len(m.stack)-n]
	return values
}

// marked pops the latest mark, and the values above it.
func (m *machine) marked() []Value {
	if !m.check(len(m.marks) > 0, "too few marks") {
		return nil
	}
	mark := m.marks[len(m.marks)-1]
	m.marks = m.marks[:len(m.marks)-1]
	return m.last(len(m.stack) - mark)
}

func (m *machine) recall(key int) {
	v, ok := m.memo[key]
	m.check(ok, "a reference to nothing")
	m.push(v)
}

func (m *machine) addItems(items []Value) {
	o := As(m.top())
	o.Items = append(o.Items, items...)
}

func (m *machine) addEntries(entries []Value) {
	o := As(m.top())
	if m.check(len(entries)%2 == 0, "a key with no value") {
		o.Entries = append(o.Entries, entries...)
	}
}
