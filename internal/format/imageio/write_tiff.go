package imageio

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/ir"
)

// encodeTIFF writes a page for each slice, as one deflated strip of grey or RGB.
func encodeTIFF(w io.Writer, r *Raster, t Type) error {
	const short, long, deflate = 3, 4, 8
	le := binary.LittleEndian
	shape := r.Shape[len(r.Shape)-3:]
	file := bytes.NewBufferString("II*\x00\x00\x00\x00\x00")
	link := 4 // where the next directory's place goes
	for values := range slices.Chunk(r.Values, ir.Size(shape)) {
		strip, zipper := file.Len(), zlib.NewWriter(file)
		_, _ = zipper.Write(t.pack(le, values)) // a buffer cannot fail
		_ = zipper.Close()
		length := file.Len() - strip
		file.Write(make([]byte, file.Len()%2))
		if int64(file.Len()) > maxBytes {
			return errors.New("it would be over 2 GB")
		}
		le.PutUint32(file.Bytes()[link:], uint32(file.Len()))
		tags := [][3]int{
			{tagWidth, long, shape[1]}, {tagHeight, long, shape[0]},
			{tagBitsPerSample, short, 8 * t.Bytes}, {tagCompression, short, deflate},
			{tagPhotometric, short, min(shape[2], rgb)}, {tagStripOffsets, long, strip}, {tagSamplesPerPixel, short, shape[2]},
			{tagRowsPerStrip, long, shape[0]}, {tagStripByteCounts, long, length},
			{tagSampleFormat, short, 1 + strings.IndexByte("uif", t.Kind)},
		}
		directory := le.AppendUint16(nil, uint16(len(tags)))
		for _, tag := range tags {
			directory = le.AppendUint16(directory, uint16(tag[0]))
			directory = le.AppendUint16(directory, uint16(tag[1]))
			directory = le.AppendUint32(directory, 1) // the count of values
			directory = le.AppendUint32(directory, uint32(tag[2]))
		}
		link = file.Len() + len(directory)
		file.Write(le.AppendUint32(directory, 0))
	}
	_, err := file.WriteTo(w)
	return err
}
