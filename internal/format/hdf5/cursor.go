package hdf5

import (
	"fmt"
	"math"
)

// A file keeps the first error. Reads after it give zeros, so parsers need only check in their loops.
type file struct {
	content                 []byte
	addressSize, lengthSize int
	budget                  int // bytes that may still be read, which ends any cycle of addresses
	err                     error
}

func (f *file) fail(format string, args ...any) {
	if f.err == nil {
		f.err = fmt.Errorf(format, args...)
	}
}

// undefined is an address that points nowhere, or a length with no limit.
const undefined = math.MaxInt

// A cursor reads little-endian fields in order.
type cursor struct {
	*file
	rest []byte
}

func (f *file) at(address int) *cursor {
	return &cursor{f, f.content[min(address, len(f.content)):]}
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.fail("a part of it is cut short")
	} else {
		c.budget -= n
		if c.budget < 0 {
			c.fail("its parts overlap or form a loop")
		}
	}
	if c.err != nil {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// part splits off the next n bytes.
func (c *cursor) part(n int) *cursor { return &cursor{c.file, c.take(n)} }

// number is never negative: one too large for an int becomes the largest.
func (c *cursor) number(size int) int {
	var n uint64
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return int(min(n, math.MaxInt))
}

// wide reads a number in which all ones means undefined.
func (c *cursor) wide(size int) int {
	if n := c.number(size); size >= 8 || n != 1<<(8*size)-1 {
		return n
	}
	return undefined
}

func (c *cursor) address() int { return c.wide(c.addressSize) }
func (c *cursor) length() int  { return c.wide(c.lengthSize) }

func (c *cursor) expect(signature string) *cursor {
	if string(c.take(len(signature))) != signature {
		c.fail("a %s block is missing", signature[:4])
	}
	return c
}

func (c *cursor) version(of string, oldest, newest int) int {
	version := c.number(1)
	if version < oldest || version > newest {
		c.fail("version %d of an HDF5 %s is not supported", version, of)
	}
	return version
}

// skipIf passes over a field that is there only if a flag is set.
func (c *cursor) skipIf(flag, size int) {
	if flag != 0 {
		c.take(size)
	}
}
