package imageio

import (
	"errors"
	"fmt"
	"image"
)

// A mosaic is how a page is cut into blocks. They are numbered across, then down, then by plane.
type mosaic struct {
	block
	source               source
	bounds               image.Rectangle
	across, down, planes int
	offsets, lengths     int // tags
	// stripRows is set for uncompressed strips, which may be huge. Each of their rows counts as a block.
	stripRows int
}

// mosaic takes the bytes of one value.
func (p page) mosaic(s source, size int) (mosaic, error) {
	f := p.form()
	m := mosaic{
		block: block{f, p, size}, source: s, bounds: image.Rect(0, 0, f.width, f.height),
		planes: 1, offsets: tagStripOffsets, lengths: tagStripBytes,
	}
	m.height = min(p.number(tagStripRows, f.height), f.height)
	if p.count(tagTileOffsets) > 0 {
		m.width, m.height, m.offsets, m.lengths = p.number(tagTileWidth, 0), p.number(tagTileHeight, 0), tagTileOffsets, tagTileBytes
	} else if p.number(tagCompression, 1) == 1 {
		m.stripRows, m.height = m.height, min(m.height, 1)
	}
	if p.number(tagPlanar, 1) == 2 {
		m.samples, m.planes = 1, f.samples
	}
	if _, err := newArray("", Type{'u', size}, nil, m.height, m.width, m.samples); err != nil {
		return m, fmt.Errorf("a strip or tile: %w", err)
	}
	m.across, m.down = (f.width+m.width-1)/m.width, (f.height+m.height-1)/m.height
	if listed := min(p.count(m.offsets), p.count(m.lengths)); listed/m.planes < m.across*m.storedDown() {
		return m, errors.New("it lists too few strips or tiles")
	}
	return m, nil
}

func (m mosaic) storedDown() int { return (m.down-1)/max(m.stripRows, 1) + 1 }

// read returns the rows of a block that lie within the page, or nil if a sparse file leaves it out.
func (m mosaic) read(i int) ([]byte, error) {
	stored, row := i, i/m.across%m.down
	if m.stripRows > 0 {
		stored = i/m.down*m.storedDown() + row/m.stripRows
	}
	offset, length := m.page.offset(m.offsets, stored), m.page.offset(m.lengths, stored)
	if length == 0 && (offset == 0 || m.offsets == tagTileOffsets) {
		return nil, nil
	}
	if m.stripRows > 0 {
		skipped := min(uint64(row%m.stripRows*m.packedRow()), length)
		offset, length = offset+skipped, min(length-skipped, uint64(m.packedRow()))
	}
	content := m.source.span(offset, length)
	if content == nil {
		return nil, errCutShort
	}
	return m.decode(content, min(m.height, m.bounds.Dy()-row*m.height))
}

// assemble fills zeroed memory with a box of the page, with each pixel's samples together.
func (m mosaic) assemble(dst []byte, box image.Rectangle, read func(i int) ([]byte, error)) error {
	for plane := range m.planes {
		for row := box.Min.Y / m.height; row*m.height < box.Max.Y; row++ {
			for column := box.Min.X / m.width; column*m.width < box.Max.X; column++ {
				values, err := read((plane*m.down+row)*m.across + column)
				if err != nil {
					return err
				} else if values != nil {
					m.paste(dst[plane*m.size:], box, values, image.Pt(column*m.width, row*m.height))
				}
			}
		}
	}
	return nil
}

func (m mosaic) paste(dst []byte, box image.Rectangle, values []byte, corner image.Point) {
	part := box.Intersect(image.Rect(0, 0, m.width, m.height).Add(corner))
	pixel := m.samples * m.size
	for y := part.Min.Y; y < part.Max.Y; y++ {
		from := values[((y-corner.Y)*m.width+part.Min.X-corner.X)*pixel:][:part.Dx()*pixel]
		to := dst[((y-box.Min.Y)*box.Dx()+part.Min.X-box.Min.X)*pixel*m.planes:]
		if m.planes == 1 {
			copy(to, from)
		}
		if m.planes > 1 {
			for x := range part.Dx() {
				copy(to[x*m.planes*pixel:], from[x*pixel:][:pixel])
			}
		}
	}
}
