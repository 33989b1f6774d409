package imageio

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// encodeNPY writes row-major values as uint8, uint16, int32 or float32, which must be able to hold them.
func encodeNPY(w io.Writer, shape []int, t Type, values []float32) error {
	const prefix, alignment = 10, 64
	sides := make([]string, len(shape))
	for axis, side := range shape {
		sides[axis] = strconv.Itoa(side) + ","
	}
	header := fmt.Sprintf("{'descr': '<%c%d', 'fortran_order': False, 'shape': (%s)}", t.Kind, t.Bytes, strings.Join(sides, " "))
	header += strings.Repeat(" ", alignment-1-(prefix+len(header))%alignment) + "\n"
	start := binary.LittleEndian.AppendUint16([]byte(npyMagic+"\x01\x00"), uint16(len(header)))
	if _, err := w.Write(append(start, header...)); err != nil {
		return err
	}
	return encodeValues(w, t, values)
}

// encodeValues writes little-endian numbers, a block at a time.
func encodeValues(w io.Writer, t Type, values []float32) error {
	o := binary.LittleEndian
	add, ok := map[Type]func([]byte, float32) []byte{
		{'u', 1}: func(b []byte, v float32) []byte { return append(b, uint8(v)) },
		{'u', 2}: func(b []byte, v float32) []byte { return o.AppendUint16(b, uint16(v)) },
		{'i', 4}: func(b []byte, v float32) []byte { return o.AppendUint32(b, uint32(int32(v))) },
		{'f', 4}: func(b []byte, v float32) []byte { return o.AppendUint32(b, math.Float32bits(v)) },
	}[t]
	if !ok {
		return fmt.Errorf("values cannot be written as %v", t)
	}
	var encoded []byte
	for block := range slices.Chunk(values, 1<<14) {
		encoded = encoded[:0]
		for _, v := range block {
			encoded = add(encoded, v)
		}
		if _, err := w.Write(encoded); err != nil {
			return err
		}
	}
	return nil
}
