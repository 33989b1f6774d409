package writers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// TensorBoard writes an event file. Tags are the split, a slash and the name.
type TensorBoard struct {
	file    *os.File
	byEpoch bool
}

// Field numbers from TensorFlow's event.proto and summary.proto.
const (
	eventWallTime, eventStep, eventFileVersion, eventSummary, eventSessionLog = 1, 2, 3, 5, 7
	sessionStatus, statusStart                                                = 1, 1
	summaryValue                                                              = 1
	valueTag, valueScalar, valueImage                                         = 1, 2, 4
	imageHeight, imageWidth, imageColourSpace, imageEncoded                   = 1, 2, 3, 4
	colourSpaceRGB                                                            = 3
)

// OpenTensorBoard starts a new file, which tells the reader to drop whatever earlier
// files hold after the given record. The x-axis is steps, or thousandths of an epoch.
func OpenTensorBoard(dir string, byEpoch bool, after *task.Record) (*TensorBoard, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	// Readers go by the order of names, so the number must rise even if the clock does not.
	const prefix = "events.out.tfevents."
	stamp := time.Now().Unix()
	for _, e := range entries {
		var earlier int64
		if _, err := fmt.Sscanf(e.Name(), prefix+"%d", &earlier); err == nil {
			stamp = max(stamp, earlier+1)
		}
	}
	t := &TensorBoard{byEpoch: byEpoch}
	t.file, err = os.Create(filepath.Join(dir, fmt.Sprint(prefix, stamp, ".stipple")))
	if err != nil {
		return nil, err
	}
	from := 0
	if after != nil {
		from = t.position(*after) + 1
	}
	if err := t.event(0, message(nil).bytes(eventFileVersion, []byte("brain.Event:2"))); err != nil {
		return t, err
	}
	return t, t.event(from, message(nil).bytes(eventSessionLog, message(nil).number(sessionStatus, statusStart)))
}

func (t *TensorBoard) position(r task.Record) int {
	if t.byEpoch {
		return int(1000*r.Epoch + 1e-6)
	}
	return r.Step
}

// Write implements [task.Sink].
func (t *TensorBoard) Write(r task.Record) error {
	var summary message
	tagged := func(name string) message { return message(nil).bytes(valueTag, []byte(r.Split+"/"+name)) }
	metrics := score.Defined(r.Figures)
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		value := protowire.AppendTag(tagged(name), valueScalar, protowire.Fixed32Type)
		summary = summary.bytes(summaryValue, protowire.AppendFixed32(value, math.Float32bits(float32(metrics[name]))))
	}
	pictures := map[string]image.Image{}
	maps.Copy(pictures, r.Pictures)
	for _, table := range r.Tables {
		pictures[table.Name] = preview.Heatmap(table)
	}
	for _, name := range slices.Sorted(maps.Keys(pictures)) {
		var encoded bytes.Buffer
		if err := imageio.EncodePNG(&encoded, pictures[name]); err != nil {
			return err
		}
		size := pictures[name].Bounds().Size()
		im := message(nil).number(imageHeight, size.Y).number(imageWidth, size.X).number(imageColourSpace, colourSpaceRGB)
		summary = summary.bytes(summaryValue, tagged(name).bytes(valueImage, im.bytes(imageEncoded, encoded.Bytes())))
	}
	return t.event(t.position(r), message(nil).bytes(eventSummary, summary))
}

// event appends one TFRecord: a length, the event, and a masked CRC-32C after each.
func (t *TensorBoard) event(position int, content message) error {
	event := protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type)
	event = protowire.AppendFixed64(event, math.Float64bits(float64(time.Now().UnixMicro())/1e6))
	event = append(message(event).number(eventStep, position), content...)
	var record []byte
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(event))), event} {
		sum := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		record = binary.LittleEndian.AppendUint32(append(record, part...), (sum>>15|sum<<17)+0xa282ead8)
	}
	_, err := t.file.Write(record)
	return err
}

// Close closes the file.
func (t *TensorBoard) Close() error { return t.file.Close() }

// A message is an encoded protocol buffer.
type message []byte

func (m message) number(field protowire.Number, n int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) bytes(field protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}
