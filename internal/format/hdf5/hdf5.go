// Package hdf5 reads HDF5 files that hold one array of numbers, as h5py writes them.
//
// Names follow the HDF5 File Format Specification. Checksums of values are verified,
// and those of headers are not. No other file is ever opened.
package hdf5

import (
	"encoding/binary"
	"math"
	"slices"
)

// Signature starts a file.
const Signature = "\x89HDF\r\n\x1a\n"

// maxBytes limits an array, and each of its chunks.
const maxBytes = math.MaxInt32

// A Dataset is an array whose values have not been read yet.
type Dataset struct {
	Name  string
	Shape []int
	Kind  byte // i, u or f
	Bytes int  // of one value
	Order binary.ByteOrder

	file     file
	maxShape []int  // what it may grow to
	fill     []byte // the value of what was never written
	filters  []filter
	layout   []byte
}

// Open finds a file's only data set, which may be inside groups, and reads its header.
func Open(content []byte) (*Dataset, error) {
	// A sound file's bytes are read as a block, a message, a field and a part of that, and so at most four times.
	f := &file{content: content, budget: 4 * len(content)}
	name, o := "", f.object(f.superblock())
	for f.err == nil && o[layoutMessage] == nil {
		only := f.onlyMember(o)
		name, o = only.name, f.object(only.address)
	}
	d := &Dataset{Name: name}
	f.describe(d, o)
	if f.err != nil {
		return nil, f.err
	}
	d.file = *f
	return d, nil
}

// Read returns the values in row-major order. They may share memory with the file's content.
func (d *Dataset) Read() ([]byte, error) {
	const compact, contiguous, chunked = 0, 1, 2
	f := d.file
	c := &cursor{&f, d.layout}
	size := product(d.Shape) * d.Bytes
	var values []byte
	switch version, class := c.version("layout", 3, 5), c.number(1); {
	case f.err != nil:
	case class == compact:
		values = c.part(c.number(2)).take(size)
	case class == contiguous:
		if address := c.address(); address == undefined {
			values = d.blank()
		} else {
			values = f.at(address).part(c.length()).take(size)
		}
	case class == chunked:
		values = d.readChunks(c, version)
	default:
		f.fail("virtual data sets are not supported")
	}
	if f.err != nil {
		return nil, f.err
	}
	return values, nil
}

func (d *Dataset) blank() []byte { return slices.Repeat(d.fill, product(d.Shape)) }

// superblock returns the address of the root group.
func (f *file) superblock() int {
	c := f.at(0)
	if string(c.take(len(Signature))) != Signature {
		f.fail("it has no HDF5 signature")
	}
	version := c.version("superblock", 0, 3)
	if version < 2 {
		c.take(4) // the versions of other parts
	}
	f.addressSize, f.lengthSize = c.number(1), c.number(1)
	if min(f.addressSize, f.lengthSize) < 2 || max(f.addressSize, f.lengthSize) > 8 {
		f.fail("addresses of %d bytes and lengths of %d are not supported", f.addressSize, f.lengthSize)
	}
	if f.err != nil {
		return undefined
	}
	c.take([]int{9, 13, 1, 1}[version]) // tree sizes and flags
	c.take(2 * f.addressSize)           // the base, and free space or an extension
	if end := c.address(); end > len(f.content) {
		f.fail("it has %d of its %d bytes", len(f.content), end)
	}
	if version < 2 {
		c.take(f.addressSize + f.lengthSize) // the driver, and the root's name
	}
	return c.address()
}

// product stops just above maxBytes, so it cannot overflow.
func product(sides []int) int {
	n := 1
	for _, side := range sides {
		n = min(n*min(side, maxBytes+1), maxBytes+1)
	}
	return n
}
