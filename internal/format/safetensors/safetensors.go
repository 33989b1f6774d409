// Package safetensors reads and writes Hugging Face's format for named arrays: an
// 8-byte length, a JSON header, then little-endian data. Reading runs no code.
package safetensors

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A File holds tensors as float32, whatever their type on disk.
type File struct {
	Tensors  map[string]tensor.Tensor
	Metadata map[string]string
}

// errMalformed matches the errors of [Decode].
var errMalformed = errors.New("not a whole safetensors file")

const (
	metadataKey    = "__metadata__"
	maxHeaderBytes = 100_000_000 // the format's own limit
)

type entry struct {
	Type    string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

// Encode writes f. Equal files give equal bytes.
func (f *File) Encode(w io.Writer) error {
	names := slices.Sorted(maps.Keys(f.Tensors))
	header, offset := map[string]any{}, 0
	if len(f.Metadata) > 0 {
		header[metadataKey] = f.Metadata
	}
	for _, name := range names {
		t := f.Tensors[name]
		header[name] = entry{"F32", append([]int{}, t.Shape...), [2]int{offset, offset + 4*len(t.Values)}}
		offset += 4 * len(t.Values)
	}
	out, err := begin(w, header)
	if err != nil {
		return err
	}
	for _, name := range names {
		_ = WriteFloats(out, f.Tensors[name].Values)
	}
	return out.Flush()
}

// begin writes a header. The writer that it returns keeps its first error for Flush.
func begin(w io.Writer, header map[string]any) (*bufio.Writer, error) {
	text, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	for len(text)%8 != 0 {
		text = append(text, ' ')
	}
	out := bufio.NewWriterSize(w, 1<<20)
	_, _ = out.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
	return out, nil
}

// WriteFloats writes values as they lie in a file.
func WriteFloats(w io.Writer, values []float32) error {
	var bytes []byte
	for chunk := range slices.Chunk(values, 1<<12) {
		bytes = slices.Grow(bytes[:0], 4*len(chunk))
		for _, x := range chunk {
			bytes = binary.LittleEndian.AppendUint32(bytes, math.Float32bits(x))
		}
		if _, err := w.Write(bytes); err != nil {
			return err
		}
	}
	return nil
}

// Decode parses a whole file.
func Decode(file []byte) (*File, error) {
	f, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errMalformed, err)
	}
	return f, nil
}

func decode(file []byte) (*File, error) {
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(min(len(file)-8, maxHeaderBytes)) {
		return nil, errors.New("it has no header, or ends within it")
	}
	end := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]json.RawMessage
	if err := json.Unmarshal(file[8:end], &header); err != nil {
		return nil, err
	}
	f := &File{Tensors: map[string]tensor.Tensor{}, Metadata: map[string]string{}}
	data, unclaimed := file[end:], len(file[end:])
	for name, raw := range header {
		if name == metadataKey {
			if err := json.Unmarshal(raw, &f.Metadata); err != nil {
				return nil, err
			}
			continue
		}
		var e entry
		if err := json.Unmarshal(raw, &e); err != nil {
			return nil, err
		}
		begin, end := e.Offsets[0], e.Offsets[1]
		// Overlapping tensors could make a small file fill the memory.
		unclaimed -= end - begin
		if begin < 0 || begin > end || end > len(data) || unclaimed < 0 {
			return nil, fmt.Errorf("it ends before tensor %s does", name)
		}
		values, err := e.convert(data[begin:end])
		if err != nil {
			return nil, fmt.Errorf("tensor %s: %w", name, err)
		}
		f.Tensors[name] = tensor.Tensor{Shape: e.Shape, Values: values}
	}
	if unclaimed != 0 {
		return nil, fmt.Errorf("%d bytes belong to no tensor", unclaimed)
	}
	return f, nil
}

var le = binary.LittleEndian

// A Type is how one element lies in a file.
type Type struct {
	Size int // in bytes
	Read func([]byte) float32
}

// Types are those that can be read, by their names in the format.
var Types = map[string]Type{
	"F64":  {8, func(b []byte) float32 { return float32(math.Float64frombits(le.Uint64(b))) }},
	"F32":  {4, func(b []byte) float32 { return math.Float32frombits(le.Uint32(b)) }},
	"F16":  {2, func(b []byte) float32 { return tensor.FromHalf(le.Uint16(b)) }},
	"BF16": {2, func(b []byte) float32 { return math.Float32frombits(uint32(le.Uint16(b)) << 16) }},
	"I64":  {8, func(b []byte) float32 { return float32(int64(le.Uint64(b))) }},
	"I32":  {4, func(b []byte) float32 { return float32(int32(le.Uint32(b))) }},
	"I16":  {2, func(b []byte) float32 { return float32(int16(le.Uint16(b))) }},
	"I8":   {1, func(b []byte) float32 { return float32(int8(b[0])) }},
	"U8":   {1, func(b []byte) float32 { return float32(b[0]) }},
	"BOOL": {1, func(b []byte) float32 { return float32(b[0]) }},
}

func (e entry) convert(data []byte) ([]float32, error) {
	kind, ok := Types[e.Type]
	if !ok {
		return nil, fmt.Errorf("type %q is not supported", e.Type)
	}
	size := float64(kind.Size) // a float cannot wrap around
	for _, n := range e.Shape {
		size *= float64(n)
	}
	if size != float64(len(data)) || slices.ContainsFunc(e.Shape, func(n int) bool { return n < 0 }) {
		return nil, fmt.Errorf("%d bytes do not fit shape %v", len(data), e.Shape)
	}
	values := make([]float32, len(data)/kind.Size)
	for i := range values {
		values[i] = kind.Read(data[i*kind.Size:])
	}
	return values, nil
}
