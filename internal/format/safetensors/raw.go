package safetensors

import (
	"cmp"
	"io"
	"maps"
	"slices"
)

// A Raw is a tensor that keeps its type.
type Raw struct {
	Type  string // one of [Types]
	Shape []int
	Data  []byte // row-major and little-endian
}

// EncodeRaw writes a file of tensors of any types. The widest come first, so that each is aligned.
func EncodeRaw(w io.Writer, tensors map[string]Raw) error {
	names := slices.SortedFunc(maps.Keys(tensors), func(a, b string) int {
		return cmp.Or(Types[tensors[b].Type].Size-Types[tensors[a].Type].Size, cmp.Compare(a, b))
	})
	header, offset := map[string]any{}, 0
	for _, name := range names {
		t := tensors[name]
		header[name] = entry{t.Type, append([]int{}, t.Shape...), [2]int{offset, offset + len(t.Data)}}
		offset += len(t.Data)
	}
	out, err := begin(w, header)
	if err != nil {
		return err
	}
	for _, name := range names {
		_, _ = out.Write(tensors[name].Data)
	}
	return out.Flush()
}
