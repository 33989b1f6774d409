package imageio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
)

var pfmHeader = regexp.MustCompile(`^P([fF])(?:\s|#.*\n)+(\d{1,9})\s+(\d{1,9})\s+(\S+)[ \t\r]*\n`)

// decodePFM reads a Portable Float Map. It uses only the sign of the header's scale, which gives the byte order.
func decodePFM(content []byte) (*Array, error) {
	m := pfmHeader.FindStringSubmatch(string(content[:min(len(content), 1024)]))
	if m == nil {
		return nil, errors.New("its header is malformed")
	}
	width, _ := strconv.Atoi(m[2])
	height, _ := strconv.Atoi(m[3])
	scale, _ := strconv.ParseFloat(m[4], 64)
	if !(math.Abs(scale) > 0) {
		return nil, fmt.Errorf("its scale %q gives no byte order", m[4])
	}
	var order binary.ByteOrder = binary.BigEndian
	if scale < 0 {
		order = binary.LittleEndian
	}
	channels := 1
	if m[1] == "F" {
		channels = 3
	}
	a, err := newArray("pfm", f32, order, height, width, channels)
	if err != nil {
		return nil, err
	}
	const bottomRowFirst = 4
	a.applyEXIFOrientation(bottomRowFirst)
	return a.fill(content[len(m[0]):])
}
