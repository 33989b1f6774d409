package imageio

import (
	"encoding/binary"
	"errors"
)

// The TIFF tags that are read.
const (
	tagSubfile, tagWidth, tagHeight, tagBits, tagCompression, tagPhotometric = 254, 256, 257, 258, 259, 262
	tagFillOrder, tagDescription, tagStripOffsets, tagOrientation            = 266, 270, 273, 274
	tagSamples, tagStripRows, tagStripBytes, tagPlanar, tagPredictor         = 277, 278, 279, 284, 317
	tagColourMap, tagTileWidth, tagTileHeight, tagTileOffsets, tagTileBytes  = 320, 322, 323, 324, 325
	tagExtraSamples, tagSampleFormat, tagJPEGTables                          = 338, 339, 347
)

// A page is one directory of a TIFF file.
type page struct {
	order binary.ByteOrder
	tags  map[int]entry
}

// An entry is a tag's whole numbers or bytes.
type entry struct {
	width int
	bytes []byte
}

func unsigned(order binary.ByteOrder, b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(order.Uint16(b))
	case 4:
		return uint64(order.Uint32(b))
	}
	return order.Uint64(b)
}

func (p page) count(tag int) int { return len(p.tags[tag].bytes) / max(p.tags[tag].width, 1) }

// item is capped at what a file may hold, so that sums of items cannot wrap around.
func (p page) item(tag, i int) int {
	e := p.tags[tag]
	return int(min(unsigned(p.order, e.bytes[i*e.width:][:e.width]), maxBytes))
}

func (p page) number(tag, absent int) int {
	if p.count(tag) == 0 {
		return absent
	}
	return p.item(tag, 0)
}

// span is nil unless it lies within the content.
func span(content []byte, offset, size uint64) []byte {
	if offset > uint64(len(content)) || size > uint64(len(content))-offset {
		return nil
	}
	return content[offset:][:size]
}

// tiffPages reads the directories of a classic or big TIFF. With an error, it returns those before it.
func tiffPages(content []byte) (pages []page, err error) {
	errShort := errors.New("it ends within a directory")
	if len(content) < 16 {
		return nil, errShort
	}
	order := map[bool]binary.ByteOrder{true: binary.BigEndian, false: binary.LittleEndian}[content[0] == 'M']
	word, counter := uint64(4), uint64(2)
	if order.Uint16(content[2:]) == '+' {
		word, counter = 8, 8
	}
	entrySize, unread := 4+2*word, uint64(len(content))
	for at := unsigned(order, content[word:2*word]); at != 0; {
		head := span(content, at, counter)
		if head == nil {
			return pages, errShort
		}
		size := min(unsigned(order, head), uint64(len(content)))*entrySize + word
		directory := span(content, at+counter, size)
		if directory == nil {
			return pages, errShort
		} else if size > unread {
			return pages, errors.New("its directories form a loop")
		}
		p := page{order, map[int]entry{}}
		for rest := directory; uint64(len(rest)) > word; rest = rest[entrySize:] {
			width := map[uint16]uint64{1: 1, 2: 1, 7: 1, 3: 2, 4: 4, 16: 8}[order.Uint16(rest[2:])]
			length, value := width*min(unsigned(order, rest[4:4+word]), maxBytes), rest[4+word:entrySize]
			if length > word {
				value = span(content, unsigned(order, value), length)
			}
			p.tags[int(order.Uint16(rest))] = entry{int(width), value[:min(length, uint64(len(value)))]}
		}
		pages, at, unread = append(pages, p), unsigned(order, directory[size-word:]), unread-size
	}
	return pages, nil
}
