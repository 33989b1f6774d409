package pt2

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Tensor is contiguous, and keeps its dtype under the name that safetensors has for it.
type Tensor = safetensors.Raw

// A Weight is an entry of a state_dict.
type Weight struct {
	Tensor
	Learnt bool   // a parameter that requires a gradient
	Memory string // the same for tied weights
}

// dtypes names the values of the schema's ScalarType.
var dtypes = map[int]string{1: "U8", 2: "I8", 3: "I16", 4: "I32", 5: "I64", 6: "F16", 7: "F32", 8: "F64", 12: "BOOL", 13: "BF16"}

// MaxRank is the most axes that a tensor may have.
const MaxRank = 16

type payload struct {
	Path    string      `json:"path_name"`
	IsParam bool        `json:"is_param"`
	Pickled bool        `json:"use_pickle"`
	Meta    *tensorMeta `json:"tensor_meta"`
}

// tensors reads those that a config lists, from the storages beside it.
func (z *zipFile) tensors(config string) (map[string]Weight, error) {
	var list struct{ Config map[string]payload }
	if err := z.readJSON(config, &list); err != nil {
		return nil, err
	}
	weights, storages, views := map[string]Weight{}, map[string][]byte{}, map[string]Tensor{}
	for _, name := range slices.Sorted(maps.Keys(list.Config)) {
		p := list.Config[name]
		if p.Pickled || p.Meta == nil {
			return nil, fmt.Errorf("%s is a pickle, as for a tensor subclass or a custom object: make it a plain tensor", name)
		}
		var err error
		if storages[p.Path] == nil {
			storages[p.Path], err = z.read(path.Dir(config) + "/" + p.Path)
			if err != nil {
				return nil, err
			}
		}
		memory := fmt.Sprint(p.Path, p.Meta.DType, hints(p.Meta.Sizes), hints(p.Meta.Strides), p.Meta.Offset.hint())
		if _, known := views[memory]; !known {
			views[memory], err = z.gather(name, p.Meta, storages[p.Path])
			if err != nil {
				return nil, err
			}
		}
		weights[name] = Weight{views[memory], p.IsParam && p.Meta.RequiresGrad, memory}
	}
	return weights, nil
}

// gather makes a strided view of a storage contiguous.
func (z *zipFile) gather(name string, meta *tensorMeta, storage []byte) (Tensor, error) {
	t := Tensor{Type: dtypes[meta.DType], Shape: hints(meta.Sizes)}
	width, strides, offset := safetensors.Types[t.Type].Size, hints(meta.Strides), meta.Offset.hint()
	switch {
	case width == 0:
		return t, fmt.Errorf("%s has a dtype that is not supported, such as a complex or quantised one", name)
	case len(strides) != len(t.Shape) || len(strides) > MaxRank || slices.Min(slices.Concat(t.Shape, strides, []int{offset})) < 0:
		return t, fmt.Errorf("%s has the impossible shape %v and strides %v", name, t.Shape, strides)
	case slices.Contains(t.Shape, 0):
		return t, nil
	case len(storage) == 0:
		return t, fmt.Errorf("%s has no values, as after an export from the meta device: build the network on the CPU", name)
	}
	last, contiguous, run := float64(offset), true, 1 // a float cannot wrap around
	for axis, n := range slices.Backward(t.Shape) {
		last += float64(n-1) * float64(strides[axis])
		contiguous = contiguous && (n == 1 || strides[axis] == run)
		run *= n
	}
	if (last+1)*float64(width) > float64(len(storage)) {
		return t, fmt.Errorf("%s, of shape %v, does not fit its %d bytes", name, t.Shape, len(storage))
	}
	if err := z.spend(tensor.Volume(t.Shape)*float64(width), name); err != nil {
		return t, err
	}
	if contiguous {
		t.Data = storage[offset*width:][:run*width]
		return t, nil
	}
	t.Data = make([]byte, 0, run*width)
	for _, at := range tensor.Positions(t.Shape) {
		from := offset
		for axis, i := range at {
			from += i * strides[axis]
		}
		t.Data = append(t.Data, storage[from*width:][:width]...)
	}
	return t, nil
}

// Whole reports whether a tensor's bytes fill its shape.
func Whole(t Tensor) bool {
	width := safetensors.Types[t.Type].Size
	return width > 0 && slices.Min(append([]int{0}, t.Shape...)) == 0 && tensor.Volume(t.Shape)*float64(width) == float64(len(t.Data))
}

// Values converts the elements of a [Whole] tensor.
func Values[T float32 | float64](t Tensor) []T {
	kind := safetensors.Types[t.Type]
	values := make([]T, len(t.Data)/kind.Size)
	for i := range values {
		switch element := t.Data[i*kind.Size:]; t.Type {
		case "I64":
			values[i] = T(int64(binary.LittleEndian.Uint64(element)))
		case "I32":
			values[i] = T(int32(binary.LittleEndian.Uint32(element)))
		default:
			values[i] = T(kind.Read(element))
		}
	}
	return values
}

// Convert rounds a tensor to a dtype.
func Convert(t tensor.Tensor, dtype string) Tensor {
	width := safetensors.Types[dtype].Size
	data := make([]byte, 0, width*len(t.Values)+8)
	for _, x := range t.Values {
		var bits uint64
		switch dtype {
		case "F64":
			bits = math.Float64bits(float64(x))
		case "F32":
			bits = uint64(math.Float32bits(x))
		case "BF16":
			bits = uint64(math.Float32bits(ir.BFloat16.Round(x)) >> 16)
		case "F16":
			// Scaling by 2⁻¹¹² lines the exponents up, subnormals included. Infinity and NaN keep five set bits.
			wide := math.Float32bits(ir.Float16.Round(x) * 0x1p-112)
			bits = uint64(wide>>16&0x8000 | wide>>13&0x7fff)
		default:
			bits = uint64(int64(math.Round(float64(x))))
		}
		data = binary.LittleEndian.AppendUint64(data, bits)[:len(data)+width]
	}
	return Tensor{Type: dtype, Shape: t.Shape, Data: data}
}
