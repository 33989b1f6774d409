package testenv

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A TIFF is one uncompressed page of unsigned numbers, which is tagged as tifffile tags an array: three or
// more channels are RGB, and the last of two or four is alpha.
type TIFF struct {
	Side, Channels, Bits int
	Planar               bool
	Picture              bool        // it lacks tifffile's description
	Tags                 map[int]int // further ones, or replacements
}

// Write saves the values that a function gives.
func (t TIFF) Write(path string, value func(y, x, channel int) int) {
	le, file := binary.LittleEndian, []byte("II*\x00\x00\x00\x00\x00")
	planes, samples := 1, t.Channels
	if t.Planar {
		planes, samples = t.Channels, 1
	}
	for _, at := range tensor.Positions([]int{planes, t.Side, t.Side, samples}) {
		file = append(file, le.AppendUint16(nil, uint16(value(at[1], at[2], at[0]+at[3])))[:t.Bits/8]...)
	}
	tags := map[int][]int{256: {t.Side}, 257: {t.Side}, 258: {t.Bits}, 262: {1 + min(t.Channels/3, 1)}, 277: {t.Channels}, 284: {min(planes, 2)}}
	for plane := range planes {
		size := (len(file) - 8) / planes
		tags[273], tags[279] = append(tags[273], 8+plane*size), append(tags[279], size)
	}
	if t.Channels == 2 || t.Channels == 4 {
		tags[338] = []int{2}
	}
	for tag, v := range t.Tags {
		tags[tag] = []int{v}
	}
	if !t.Picture {
		tags[270] = nil
	}
	directory := le.AppendUint16(nil, uint16(len(tags)))
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		kind, count, content := 4, len(tags[tag]), []byte(nil)
		for _, v := range tags[tag] {
			content = le.AppendUint32(content, uint32(v))
		}
		if tag == 270 {
			content = fmt.Appendf(nil, `{"shape": [%d, %d, %[2]d]}`, t.Channels, t.Side)
			kind, count = 2, len(content)
		}
		if len(content) > 4 {
			file, content = append(file, content...), le.AppendUint32(nil, uint32(len(file)))
		}
		directory = append(le.AppendUint32(le.AppendUint16(le.AppendUint16(directory, uint16(tag)), uint16(kind)), uint32(count)), content...)
	}
	le.PutUint32(file[4:], uint32(len(file)))
	Write(path, string(le.AppendUint32(append(file, directory...), 0)))
}
