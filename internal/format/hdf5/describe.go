package hdf5

import (
	"encoding/binary"
	"slices"
)

// describe reads what a data set's messages say about its values.
func (f *file) describe(d *Dataset, o object) {
	if o[dataspaceMessage] == nil || o[datatypeMessage] == nil {
		f.fail("its data set has no shape or no type")
	}
	if o[externalMessage] != nil {
		f.fail("its values are kept in other files, which is not supported")
	}
	if f.err != nil {
		return
	}
	d.readDataspace(o[dataspaceMessage][0])
	d.readDatatype(o[datatypeMessage][0])
	if f.err != nil {
		return
	}
	if size := product(d.Shape) * d.Bytes; len(d.Shape) == 0 || size == 0 || size > maxBytes {
		f.fail("its shape is %v, and the limits are at least one axis, one value and at most 2 GB", d.Shape)
	}
	d.layout = o[layoutMessage][0].rest
	d.fill = make([]byte, d.Bytes)
	for _, c := range o[fillMessage] {
		d.readFillValue(c)
	}
	for _, c := range o[filterMessage] {
		d.readFilters(c)
	}
}

func (d *Dataset) readDataspace(c *cursor) {
	const hasMaximum, maxAxes = 1, 32
	version := c.version("shape", 1, 2)
	rank := c.number(1)
	flags := c.number(1)
	c.take(map[int]int{1: 5, 2: 1}[version])
	if rank > maxAxes {
		c.fail("it has %d axes", rank)
	}
	for range rank {
		d.Shape = append(d.Shape, c.length())
	}
	d.maxShape = slices.Clone(d.Shape)
	if flags&hasMaximum != 0 {
		for axis := range rank {
			d.maxShape[axis] = max(c.length(), d.Shape[axis])
		}
	}
}

// ieee is, by size, where a float's exponent starts, its bits, the same for the mantissa, and the bias.
var ieee = map[int][5]int{2: {10, 5, 0, 10, 15}, 4: {23, 8, 0, 23, 127}, 8: {52, 11, 0, 52, 1023}}

func (d *Dataset) readDatatype(c *cursor) {
	const integer, float = 0, 1
	const bigEndian, signed, vaxOrder = 1 << 0, 1 << 3, 1 << 6
	class, flags := c.number(1)&0xf, c.number(3)
	if class != integer && class != float {
		c.fail("it is not an array of integers or floats")
	}
	d.Kind, d.Bytes, d.Order = 'u', c.number(4), binary.LittleEndian
	if flags&bigEndian != 0 {
		d.Order = binary.BigEndian
	}
	offset, bits := c.number(2), c.number(2)
	usual := slices.Contains([]int{1, 2, 4, 8}, d.Bytes) && offset == 0 && bits == 8*d.Bytes
	if class == float {
		fields, known := ieee[d.Bytes]
		d.Kind = 'f'
		usual = usual && known && flags&vaxOrder == 0 &&
			fields == [5]int{c.number(1), c.number(1), c.number(1), c.number(1), c.number(4)}
	} else if flags&signed != 0 {
		d.Kind = 'i'
	}
	if !usual {
		c.fail("its kind of %d-bit number is not supported", bits)
	}
}

func (d *Dataset) readFillValue(c *cursor) {
	const hasValue = 1 << 5
	var given bool
	if c.version("fill value", 1, 3) == 3 {
		given = c.number(1)&hasValue != 0
	} else {
		c.take(2) // when it is written
		given = c.number(1) != 0
	}
	if given {
		copy(d.fill, c.take(c.number(4)))
	}
}
