package preview

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"image"
	"image/draw"
	"io"
	"slices"

	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// A Montage is a picture that remembers what it was put together from, so that the
// dashboard can lay its panels out again, and fade one into another.
type Montage struct {
	*image.RGBA
	Layout Part
}

// A Part is a panel, which has a box, or a row or column of parts.
type Part struct {
	Caption string `json:"caption,omitempty"`
	Box     []int  `json:"box,omitempty"` // left, top, width, height
	Row     bool   `json:"row,omitempty"`
	Parts   []Part `json:"parts,omitempty"`
	// Keys are the texts and colours of a legend, which lies outside every panel.
	Keys [][2]string `json:"keys,omitempty"`
}

// paste copies a picture, and returns its layout as it now lies.
func paste(onto *image.RGBA, at image.Point, im image.Image) Part {
	size := im.Bounds().Size()
	layout := Part{Box: []int{0, 0, size.X, size.Y}}
	if montage, ok := im.(*Montage); ok {
		im, layout = montage.RGBA, montage.Layout
	}
	draw.Draw(onto, image.Rectangle{at, at.Add(size)}, im, im.Bounds().Min, draw.Src)
	return layout.translated(at)
}

func (p Part) translated(by image.Point) Part {
	if p.Box != nil {
		p.Box = []int{p.Box[0] + by.X, p.Box[1] + by.Y, p.Box[2], p.Box[3]}
	}
	p.Parts = slices.Clone(p.Parts)
	for i, inner := range p.Parts {
		p.Parts[i] = inner.translated(by)
	}
	return p
}

// A layout is JSON in an uncompressed text chunk, straight after the PNG's header.
const (
	headerBytes = 33
	chunkType   = "iTXt"
	chunkStart  = chunkType + "stipple.layout\x00\x00\x00\x00\x00"
)

// Encode writes a PNG, with the layout of a [Montage].
func Encode(w io.Writer, im image.Image) error {
	montage, ok := im.(*Montage)
	if !ok {
		return imageio.EncodePNG(w, im)
	}
	var plain bytes.Buffer
	if err := imageio.EncodePNG(&plain, im); err != nil {
		return err
	}
	layout, err := json.Marshal(montage.Layout)
	if err != nil {
		return err
	}
	body := append([]byte(chunkStart), layout...)
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(body)-len(chunkType))), body...)
	_, err = w.Write(slices.Insert(plain.Bytes(), headerBytes, binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(body))...))
	return err
}

// Layout finds what [Encode] recorded in a PNG, or nil.
func Layout(png []byte) (layout *Part) {
	text, ok := bytes.CutPrefix(png[min(headerBytes+4, len(png)):], []byte(chunkStart))
	if !ok || json.NewDecoder(bytes.NewReader(text)).Decode(&layout) != nil {
		return nil
	}
	return layout
}
