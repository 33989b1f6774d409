package torch

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/base/dynlib"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A handle is one reference to a tensor.
type handle uintptr

type dtype string

const (
	float32Type  dtype = "float32"
	bfloat16Type dtype = "bfloat16"
	float16Type  dtype = "float16"
	float64Type  dtype = "float64"
	int64Type    dtype = "int64"
	boolType     dtype = "bool"
)

func typeOf(n *ir.Node) dtype { return [...]dtype{float32Type, bfloat16Type, float16Type}[n.Type] }

// optional marks an optional argument that is present. An absent one is nil.
type optional struct{ value any }

// A caller makes calls on the library's thread. The tensors that they give are
// temporary: they are freed by release, unless keep has taken another reference.
type caller struct {
	*Library
	device    device
	temporary []handle
	names     map[string][]byte
}

func (c *caller) adopt(t handle) handle {
	c.temporary = append(c.temporary, t)
	return t
}

func (c *caller) keep(t handle) (kept handle) {
	c.check("copying a handle", c.newHandle.Call(uintptr(t), uintptr(unsafe.Pointer(&kept))))
	return kept
}

func (c *caller) free(tensors ...handle) {
	for _, t := range tensors {
		if t != 0 {
			c.deleteHandle.Call(uintptr(t))
		}
	}
}

func (c *caller) release() {
	c.free(c.temporary...)
	c.temporary = c.temporary[:0]
}

// op calls an ATen operator that has one result. Its name is "mul.Tensor" or the like.
// Every argument must be given, and none may be a Scalar, which the ABI cannot pass.
func (c *caller) op(name string, args ...any) handle { return c.ops(1, name, args...)[0] }

// ops is op for any number of results.
func (c *caller) ops(results int, name string, args ...any) []handle {
	tensors := c.words(results, name, args...)
	c.temporary = append(c.temporary, tensors...)
	return tensors
}

// words is ops for results that are not tensors.
func (c *caller) words(results int, name string, args ...any) []handle {
	text := c.names[name]
	if text == nil {
		operator, overload, _ := strings.Cut(name, ".")
		text = []byte("aten::" + operator + "\x00" + overload + "\x00")
		c.names[name] = text
	}
	stack := make([]handle, max(len(args), results))
	for i, arg := range args {
		stack[i] = handle(c.word(arg))
	}
	c.check(name, c.dispatch.Call(uintptr(unsafe.Pointer(&text[0])), uintptr(unsafe.Pointer(&text[slices.Index(text, 0)+1])),
		uintptr(unsafe.Pointer(&stack[0])), uintptr(abiVersion&math.MaxUint)))
	return stack[:results]
}

// word encodes an argument as a StableIValue. The call takes over whatever it refers to, so each is made afresh.
func (c *caller) word(arg any) (word uintptr) {
	switch x := arg.(type) {
	case nil:
		return 0
	case handle:
		return uintptr(c.keep(x))
	case int:
		return uintptr(x)
	case uintptr:
		return x
	case float64:
		return uintptr(math.Float64bits(x))
	case dtype:
		return c.types[x]
	case bool:
		return flag(x)
	case string:
		c.check("making a string", c.newString.Call(uintptr(unsafe.Pointer(unsafe.StringData(x))), uintptr(len(x)), uintptr(unsafe.Pointer(&word))))
		return word
	case []int:
		return list(c, x)
	case []bool:
		return list(c, x)
	case []handle:
		return list(c, x)
	case optional:
		return c.box(c.word(x.value))
	}
	panic(fmt.Sprintf("libtorch takes no %T", arg))
}

func (c *caller) box(word uintptr) uintptr {
	var address uintptr
	if c.newWord != 0 {
		c.check("making an optional", c.newWord.Call(uintptr(unsafe.Pointer(&address))))
	} else { // before 2.13
		address = c.operatorNew.Call(unsafe.Sizeof(word))
	}
	*dynlib.Pointer[uintptr](address) = word
	return address
}

func list[T any](c *caller, items []T) (l uintptr) {
	c.check("making a list", c.newList.Call(uintptr(len(items)), uintptr(unsafe.Pointer(&l))))
	for _, item := range items {
		c.check("making a list", c.pushBack.Call(l, c.word(item)))
	}
	return l
}

// dense returns a shape and its row-major strides, with room to point at even for a scalar.
func dense(shape []int) (sizes, strides []int) {
	strides = make([]int, len(shape)+1)
	for axis := range shape {
		strides[axis] = ir.Size(shape[axis+1:])
	}
	return append(slices.Clip(shape), 0), strides
}

// empty returns a tensor on the device, with no values yet.
func (c *caller) empty(t dtype, shape ...int) (result handle) {
	sizes, strides := dense(shape)
	c.check("allocating", c.emptyStrided.Call(uintptr(len(shape)), uintptr(unsafe.Pointer(&sizes[0])), uintptr(unsafe.Pointer(&strides[0])),
		c.types[t], c.device.kind, uintptr(c.device.index), uintptr(unsafe.Pointer(&result))))
	return c.adopt(result)
}

// transfer copies between a tensor and Go's memory, and waits for that.
func (c *caller) transfer(t handle, values []float32, shape []int, toDevice bool) {
	var pin runtime.Pinner
	pin.Pin(&values[0])
	defer pin.Unpin()
	var host handle
	sizes, strides := dense(shape)
	c.check("wrapping memory", c.fromBlob.Call(uintptr(unsafe.Pointer(&values[0])), uintptr(len(shape)), uintptr(unsafe.Pointer(&sizes[0])),
		uintptr(unsafe.Pointer(&strides[0])), 0, c.types[float32Type], c.cpuType, 0, uintptr(unsafe.Pointer(&host))))
	defer c.free(host)
	if toDevice {
		c.copy(t, host)
	} else {
		c.copy(host, t)
	}
}

func (c *caller) copy(dst, src handle) {
	c.check("copying", c.copyInto.Call(uintptr(dst), uintptr(src), 0))
}

func (c *caller) upload(values []float32, shape ...int) handle {
	t := c.empty(float32Type, shape...)
	c.transfer(t, values, shape, true)
	return t
}

// address is where a tensor's memory begins.
func (c *caller) address(t handle) (address uintptr) {
	c.check("finding a tensor's memory", c.dataPointer.Call(uintptr(t), uintptr(unsafe.Pointer(&address))))
	return address
}

// addScaled is a + factor·b.
func (c *caller) addScaled(a, b handle, factor float64) (result handle) {
	c.check("subtract", uintptr(c.subtract(a, b, -factor, &result)))
	return c.adopt(result)
}

func (c *caller) to(t handle, kind dtype) handle        { return c.op("to.dtype", t, kind, false, false, nil) }
func (c *caller) zeros(t dtype, shape ...int) handle    { return c.op("zero_", c.empty(t, shape...)) }
func (c *caller) reshape(t handle, shape ...int) handle { return c.op("reshape", t, shape) }
func (c *caller) contiguous(t handle) handle            { return c.op("contiguous", t, c.contiguousFormat) }
func (c *caller) clone(t handle) handle                 { return c.op("clone", t, optional{c.contiguousFormat}) }
