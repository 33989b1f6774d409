package imageio

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
)

const (
	writtenTile   = 256
	bigTIFFHeader = "II+\x00\x08\x00\x00\x00" // and then the directory's place
)

// An IDWriter streams an instance map of any size into a tiled, deflated BigTIFF
// of uint32. It holds one row of tiles. The file is whole or absent.
type IDWriter struct {
	file    *atomicfile.Draft
	size    image.Point
	written int     // values
	band    []int32 // rows that do not fill their tiles yet

	zipper           *zlib.Writer
	end              uint64 // of the file
	offsets, lengths []uint64
	emptyTile        int // the number of one, which all the others share, or -1
}

// CreateIDs starts the file, and creates its folder.
func CreateIDs(path string, size image.Point) (*IDWriter, error) {
	file, err := atomicfile.NewDraft(path)
	if err != nil {
		return nil, err
	}
	w := &IDWriter{
		file: file, size: size, band: make([]int32, 0, writtenTile*size.X), end: uint64(len(bigTIFFHeader) + 8), emptyTile: -1,
	}
	w.zipper, err = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return w, err
}

// Write takes the next ids, in row-major order.
func (w *IDWriter) Write(ids []int32) error {
	for len(ids) > 0 {
		n := min(len(ids), cap(w.band)-len(w.band))
		w.band = append(w.band, ids[:n]...)
		w.written += n
		ids = ids[n:]
		if len(w.band) == cap(w.band) || w.written == w.size.X*w.size.Y {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *IDWriter) flush() error {
	var out bytes.Buffer
	tile := make([]byte, 4*writtenTile*writtenTile)
	for left := 0; left < w.size.X; left += writtenTile {
		clear(tile)
		var seen int32
		for y, row := range slices.Collect(slices.Chunk(w.band, w.size.X)) {
			for x, id := range row[left:min(left+writtenTile, w.size.X)] {
				binary.LittleEndian.PutUint32(tile[4*(y*writtenTile+x):], uint32(id))
				seen |= id
			}
		}
		if seen == 0 && w.emptyTile >= 0 {
			w.offsets = append(w.offsets, w.offsets[w.emptyTile])
			w.lengths = append(w.lengths, w.lengths[w.emptyTile])
			continue
		} else if seen == 0 {
			w.emptyTile = len(w.offsets)
		}
		start := out.Len()
		w.zipper.Reset(&out)
		_, _ = w.zipper.Write(tile) // a buffer cannot fail
		_ = w.zipper.Close()
		w.offsets, w.lengths = append(w.offsets, w.end+uint64(start)), append(w.lengths, uint64(out.Len()-start))
	}
	w.band = w.band[:0]
	return w.add(out.Bytes())
}

// add appends to the file, and leaves its end on a whole word.
func (w *IDWriter) add(content []byte) error {
	_, err := w.file.WriteAt(content, int64(w.end))
	w.end += uint64(len(content)+7) &^ 7
	return err
}

// Close adds the directory, and gives the file its name.
func (w *IDWriter) Close() error {
	if w.written != w.size.X*w.size.Y {
		return w.file.Publish(fmt.Errorf("it has %d ids for %v pixels", w.written, w.size))
	}
	const short, long, long8, deflate = 3, 4, 16, 8
	le := binary.LittleEndian
	var lists []byte
	list := func(tag uint64, values []uint64) [4]uint64 {
		if len(values) == 1 {
			return [4]uint64{tag, long8, 1, values[0]}
		}
		place := w.end + uint64(len(lists))
		for _, v := range values {
			lists = le.AppendUint64(lists, v)
		}
		return [4]uint64{tag, long8, uint64(len(values)), place}
	}
	tags := [][4]uint64{
		{tagWidth, long, 1, uint64(w.size.X)}, {tagHeight, long, 1, uint64(w.size.Y)}, {tagBitsPerSample, short, 1, 32},
		{tagCompression, short, 1, deflate}, {tagPhotometric, short, 1, blackIsZero}, {tagSamplesPerPixel, short, 1, 1},
		{tagTileWidth, short, 1, writtenTile}, {tagTileHeight, short, 1, writtenTile},
		list(tagTileOffsets, w.offsets), list(tagTileByteCounts, w.lengths),
	}
	_, err := w.file.WriteAt(le.AppendUint64([]byte(bigTIFFHeader), w.end+uint64(len(lists))), 0)
	tail := le.AppendUint64(lists, uint64(len(tags)))
	for _, tag := range tags {
		tail = le.AppendUint64(le.AppendUint64(le.AppendUint16(le.AppendUint16(tail, uint16(tag[0])), uint16(tag[1])), tag[2]), tag[3])
	}
	return w.file.Publish(errors.Join(err, w.add(le.AppendUint64(tail, 0))))
}

// Discard removes an unfinished file. It can be deferred.
func (w *IDWriter) Discard() { w.file.Discard() }
