package imageio

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// decodePNM reads Netpbm's grey and colour maps, in text or binary.
func decodePNM(content []byte) (*Array, error) {
	rest := content[2:]
	next := func() (n int) { // -1 for anything but a number
		for rest = bytes.TrimLeft(rest, " \t\r\n\v\f"); bytes.HasPrefix(rest, []byte("#")); rest = bytes.TrimLeft(rest, " \t\r\n\v\f") {
			_, rest, _ = bytes.Cut(rest, []byte("\n"))
		}
		digits := len(rest) - len(bytes.TrimLeft(rest, "0123456789"))
		if digits == 0 || digits > 9 {
			return -1
		}
		for _, digit := range rest[:digits] {
			n = 10*n + int(digit-'0')
		}
		rest = rest[digits:]
		return n
	}
	width, height, white := next(), next(), next()
	if white < 1 || white > 65535 || len(rest) == 0 {
		return nil, errors.New("its header is malformed")
	}
	channels := map[byte]int{'2': 1, '3': 3, '5': 1, '6': 3}[content[1]]
	a, err := newArray("pnm", Type{'u', 1 + min(white>>8, 1)}, binary.BigEndian, height, width, channels)
	if err != nil {
		return nil, err
	}
	a.white = float64(white)
	if content[1] >= '5' {
		return a.fill(rest[1:])
	}
	var data []byte
	for v := next(); v >= 0 && v <= white; v = next() {
		data = append(data, []byte{byte(v >> 8), byte(v)}[2-a.Type.Bytes:]...)
	}
	return a.fill(data)
}
