package hdf5

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A filter is a step that each chunk went through as it was written.
type filter int

const deflate, shuffle, fletcher32 filter = 1, 2, 3

const checksumSize = 4

var filterNames = map[filter]string{
	4: " (szip)", 5: " (n-bit)", 6: " (scale-offset)", 32000: " (LZF)", 32001: " (Blosc)", 32015: " (Zstandard)",
}

func (d *Dataset) readFilters(c *cursor) {
	old := c.version("filter list", 1, 2) == 1
	count := c.number(1)
	if old {
		c.take(6)
	}
	for ; count > 0 && c.err == nil; count-- {
		id, nameSize := filter(c.number(2)), 0
		if id < deflate || id > fletcher32 || slices.Contains(d.filters, id) {
			c.fail("its filter %d%s is not supported, only gzip, shuffle and fletcher32, once each", id, filterNames[id])
		}
		if old {
			nameSize = c.number(2)
		}
		c.take(2) // whether it may be skipped
		parameters := c.number(2)
		if old {
			parameters += parameters % 2
		}
		c.take(nameSize + 4*parameters)
		d.filters = append(d.filters, id)
	}
}

// unfilter turns a stored chunk back into size bytes of values.
func (d *Dataset) unfilter(data []byte, filterMask, size int) (_ []byte, err error) {
	for i, id := range slices.Backward(d.filters) {
		switch {
		case filterMask>>i&1 != 0:
		case id == deflate:
			data, err = inflate(data, size+checksumSize)
		case id == shuffle:
			data = unshuffle(data, d.Bytes)
		case id == fletcher32:
			data, err = verifyFletcher32(data)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(data) != size {
		return nil, fmt.Errorf("it does not have %d bytes", size)
	}
	return data, nil
}

// inflate stops just past a limit, and its memory grows only with what arrives.
func inflate(data []byte, limit int) ([]byte, error) {
	r, err := zlib.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, int64(limit)+1))
}

// unshuffle turns bytes of [width, count] into [count, width]. Any left over stay at the end.
func unshuffle(data []byte, width int) []byte {
	values, count := slices.Clone(data), len(data)/width
	for position := range width {
		for i, b := range data[position*count:][:count] {
			values[i*width+position] = b
		}
	}
	return values
}

// verifyFletcher32 checks and removes a Fletcher-32 checksum: two running sums of big-endian pairs of bytes.
func verifyFletcher32(data []byte) ([]byte, error) {
	const modulus = 65535
	end := len(data) - checksumSize
	if end < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	var sum, sumOfSums uint32
	for pair := range slices.Chunk(data[:end], 2) {
		sum += uint32(pair[0]) << 8
		if len(pair) == 2 {
			sum += uint32(pair[1])
		}
		sum, sumOfSums = sum%modulus, (sumOfSums+sum)%modulus
	}
	if stored := binary.LittleEndian.Uint32(data[end:]); stored&0xffff%modulus != sum || stored>>16%modulus != sumOfSums {
		return nil, errors.New("its checksum is wrong")
	}
	return data[:end], nil
}
