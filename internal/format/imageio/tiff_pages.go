package imageio

import (
	"cmp"
	"encoding/binary"
	"errors"
)

// The TIFF tags that are read.
const (
	tagNewSubfileType, tagWidth, tagHeight, tagBitsPerSample, tagCompression, tagPhotometric = 254, 256, 257, 258, 259, 262
	tagFillOrder, tagDescription, tagStripOffsets, tagOrientation                            = 266, 270, 273, 274
	tagSamplesPerPixel, tagRowsPerStrip, tagStripByteCounts, tagPlanarConfig, tagPredictor   = 277, 278, 279, 284, 317
	tagColourMap, tagTileWidth, tagTileHeight, tagTileOffsets, tagTileByteCounts             = 320, 322, 323, 324, 325
	tagSubIFDs, tagExtraSamples, tagSampleFormat, tagJPEGTables                              = 330, 338, 339, 347
)

// A page is one image file directory (IFD) of a TIFF file.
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

// offset is an item that gives a place or a length in the file.
func (p page) offset(tag, i int) uint64 {
	e := p.tags[tag]
	return unsigned(p.order, e.bytes[i*e.width:][:e.width])
}

// item is capped, so that sums of items cannot wrap around.
func (p page) item(tag, i int) int { return int(min(p.offset(tag, i), maxBytes)) }

func (p page) number(tag, absent int) int {
	if p.count(tag) == 0 {
		return absent
	}
	return p.item(tag, 0)
}

// A source is a file, in memory or on disk.
type source struct {
	size uint64
	read func(offset, size uint64) []byte // nil if it fails
}

func inMemory(content []byte) source {
	return source{uint64(len(content)), func(offset, size uint64) []byte { return content[offset:][:size] }}
}

// span is nil unless it lies within the file.
func (s source) span(offset, size uint64) []byte {
	if offset > s.size || size > s.size-offset {
		return nil
	}
	return s.read(offset, size)
}

// tiffPages reads the directories of a classic TIFF or BigTIFF. With an error, it returns those before it.
func tiffPages(content []byte) ([]page, error) { return inMemory(content).pages(0) }

// pages follows a chain of directories from an offset, or with 0 from the header.
func (s source) pages(at uint64) (pages []page, err error) {
	errShort := errors.New("it ends within a directory")
	header := s.span(0, 16)
	if header == nil {
		return nil, errShort
	}
	var order binary.ByteOrder = binary.LittleEndian
	if header[0] == 'M' {
		order = binary.BigEndian
	}
	word, counter := uint64(4), uint64(2)
	if order.Uint16(header[2:]) == '+' {
		word, counter = 8, 8
	}
	entrySize, unread := 4+2*word, s.size
	for at = cmp.Or(at, unsigned(order, header[word:2*word])); at != 0; {
		head := s.span(at, counter)
		if head == nil {
			return pages, errShort
		}
		size := min(unsigned(order, head), s.size)*entrySize + word
		directory := s.span(at+counter, size)
		if directory == nil {
			return pages, errShort
		} else if size > unread {
			return pages, errors.New("its directories form a loop")
		}
		p := page{order, map[int]entry{}}
		for rest := directory; uint64(len(rest)) > word; rest = rest[entrySize:] {
			width := map[uint16]uint64{1: 1, 2: 1, 7: 1, 3: 2, 4: 4, 13: 4, 16: 8, 18: 8}[order.Uint16(rest[2:])]
			length := width * min(unsigned(order, rest[4:4+word]), maxBytes)
			value := rest[4+word : entrySize]
			if length > word {
				value = s.span(unsigned(order, value), length)
			}
			p.tags[int(order.Uint16(rest))] = entry{int(width), value[:min(length, uint64(len(value)))]}
		}
		pages, at, unread = append(pages, p), unsigned(order, directory[size-word:]), unread-size
	}
	return pages, nil
}
