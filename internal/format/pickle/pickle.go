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
	Callable Global  // what was called; zero for a tuple, list, set or dict
	Args     []Value // of the call
	Items    []Value // of a tuple, list or set
	Entries  []Value // of a dict: keys and values in turn
	State    Value   // usually a dict of the attributes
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

// maxOpcodes bounds one pickle. A tensor takes about 30.
const maxOpcodes = 1 << 22

// Decode reads the first pickle in data, and returns the bytes after it. Each persistent
// id, a reference to something outside the pickle, is replaced by persistentLoad's result for it.
func Decode(data []byte, persistentLoad func(id Value) Value) (value Value, rest []byte, err error) {
	u := &unpickler{data: data, memo: map[int]Value{}, persistentLoad: persistentLoad}
	for range maxOpcodes {
		op := u.unsigned(1)
		if op == '.' {
			value = u.pop()
			return value, u.data, u.err
		}
		u.step(byte(op))
		if u.err != nil {
			return nil, nil, u.err
		}
	}
	return nil, nil, fmt.Errorf("its pickle has over %d opcodes", maxOpcodes)
}

// An unpickler is the pickle virtual machine. It keeps its first error, and gives harmless values after it.
type unpickler struct {
	data           []byte
	stack          []Value
	marks          []int // places in stack
	memo           map[int]Value
	persistentLoad func(Value) Value
	err            error
}

// step runs one opcode. The comments give their names in Python's pickletools.
func (u *unpickler) step(op byte) {
	switch op {
	case 0x80: // PROTO
		u.take(1)
	case 0x95: // FRAME
		u.take(8)
	case '(': // MARK
		u.marks = append(u.marks, len(u.stack))
	case '0': // POP
		u.pop()
	case '1': // POP_MARK
		u.marked()

	case 'N': // NONE
		u.push(nil)
	case 0x88, 0x89: // NEWTRUE, NEWFALSE
		u.push(op == 0x88)
	case 'K': // BININT1
		u.push(u.unsigned(1))
	case 'M': // BININT2
		u.push(u.unsigned(2))
	case 'J': // BININT
		u.push(signed(u.take(4)))
	case 0x8a: // LONG1
		u.push(signed(u.counted(1)))
	case 0x8b: // LONG4
		u.push(signed(u.counted(4)))
	case 'I': // INT, which Python 2 used past 32 bits
		n, err := strconv.Atoi(u.line())
		u.check(err == nil, "a bad integer")
		u.push(n)
	case 'G': // BINFLOAT
		var bits uint64
		for _, b := range u.take(8) {
			bits = bits<<8 | uint64(b)
		}
		u.push(math.Float64frombits(bits))
	case 'U', 'C', 0x8c: // SHORT_BINSTRING, SHORT_BINBYTES, SHORT_BINUNICODE
		u.push(string(u.counted(1)))
	case 'T', 'B', 'X': // BINSTRING, BINBYTES, BINUNICODE
		u.push(string(u.counted(4)))
	case 0x8d, 0x8e, 0x96: // BINUNICODE8, BINBYTES8, BYTEARRAY8
		u.push(string(u.counted(8)))

	case ')', ']', '}', 0x8f: // EMPTY_TUPLE, EMPTY_LIST, EMPTY_DICT, EMPTY_SET
		u.push(&Object{})
	case 0x85, 0x86, 0x87: // TUPLE1, TUPLE2, TUPLE3
		u.push(&Object{Items: u.last(int(op - 0x84))})
	case 't', 0x91: // TUPLE, FROZENSET
		u.push(&Object{Items: u.marked()})
	case 'a': // APPEND
		u.addItems(u.last(1))
	case 'e', 0x90: // APPENDS, ADDITEMS
		u.addItems(u.marked())
	case 's': // SETITEM
		u.addEntries(u.last(2))
	case 'u': // SETITEMS
		u.addEntries(u.marked())

	case 'q': // BINPUT
		u.memo[u.unsigned(1)] = u.top()
	case 'r': // LONG_BINPUT
		u.memo[u.unsigned(4)] = u.top()
	case 0x94: // MEMOIZE
		u.memo[len(u.memo)] = u.top()
	case 'h': // BINGET
		u.recall(u.unsigned(1))
	case 'j': // LONG_BINGET
		u.recall(u.unsigned(4))

	case 'c': // GLOBAL
		u.push(Global{u.line(), u.line()})
	case 0x93: // STACK_GLOBAL
		name, _ := u.pop().(string)
		module, _ := u.pop().(string)
		u.push(Global{module, name})
	case 0x92: // NEWOBJ_EX, whose keyword arguments are dropped
		u.pop()
		fallthrough
	case 'R', 0x81: // REDUCE, NEWOBJ
		args := As(u.pop()).Items
		callable, _ := u.pop().(Global)
		u.push(&Object{Callable: callable, Args: args})
	case 'b': // BUILD
		state := u.pop()
		As(u.top()).State = state
	case 'Q': // BINPERSID
		u.push(u.persistentLoad(u.pop()))
	default:
		u.check(false, fmt.Sprintf("the unknown opcode %#x", op))
	}
}

func (u *unpickler) check(ok bool, problem string) bool {
	if !ok && u.err == nil {
		u.err = errors.New("its pickle has " + problem)
	}
	return ok
}

func (u *unpickler) take(n int) (taken []byte) {
	if n < 0 || n > len(u.data) {
		u.data, u.err = nil, io.ErrUnexpectedEOF
		return nil
	}
	taken, u.data = u.data[:n], u.data[n:]
	return taken
}

func (u *unpickler) unsigned(size int) (n int) {
	for _, b := range slices.Backward(u.take(size)) {
		n = n<<8 | int(b)
	}
	return n
}

// counted takes a length of the given size, and then that many bytes.
func (u *unpickler) counted(size int) []byte { return u.take(u.unsigned(size)) }

func (u *unpickler) line() string {
	defer u.take(1)
	return string(u.take(bytes.IndexByte(u.data, '\n')))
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

func (u *unpickler) push(v Value) { u.stack = append(u.stack, v) }

func (u *unpickler) top() Value {
	if !u.check(len(u.stack) > 0, "too few values") {
		return nil
	}
	return u.stack[len(u.stack)-1]
}

func (u *unpickler) pop() Value {
	v := u.top()
	u.stack = u.stack[:max(len(u.stack)-1, 0)]
	return v
}

// last pops n values, and returns them in the order that they were pushed.
func (u *unpickler) last(n int) []Value {
	if !u.check(0 <= n && n <= len(u.stack), "too few values") {
		return nil
	}
	values := slices.Clone(u.stack[len(u.stack)-n:])
	u.stack = u.stack[:len(u.stack)-n]
	return values
}

// marked pops the latest mark, and the values above it.
func (u *unpickler) marked() []Value {
	if !u.check(len(u.marks) > 0, "too few marks") {
		return nil
	}
	mark := u.marks[len(u.marks)-1]
	u.marks = u.marks[:len(u.marks)-1]
	return u.last(len(u.stack) - mark)
}

func (u *unpickler) recall(key int) {
	v, ok := u.memo[key]
	u.check(ok, "a reference to nothing")
	u.push(v)
}

func (u *unpickler) addItems(items []Value) {
	o := As(u.top())
	o.Items = append(o.Items, items...)
}

func (u *unpickler) addEntries(entries []Value) {
	o := As(u.top())
	if u.check(len(entries)%2 == 0, "a key with no value") {
		o.Entries = append(o.Entries, entries...)
	}
}
