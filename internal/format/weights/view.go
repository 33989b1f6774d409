package weights

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/format/pickle"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

const maxRank = 16

// A view is a tensor as PyTorch has it: the element at an index is
// storage[offset + Σ index[axis]·strides[axis]].
type view struct {
	storage
	name           string
	shape, strides []int
}

// parseView reads the call that would make a tensor.
func parseView(name string, call *pickle.Object) (view, error) {
	for range 3 { // a parameter may wrap a subclass that wraps a tensor
		var args [7]pickle.Value
		copy(args[:], call.Args)
		switch call.Callable.Name {
		case "Parameter", "_rebuild_parameter", "_rebuild_parameter_with_state", "_rebuild_device_tensor_from_cpu_tensor":
			call = pickle.As(args[0])
		case "_rebuild_from_type", "_rebuild_from_type_v2":
			callable, _ := args[0].(pickle.Global)
			call = &pickle.Object{Callable: callable, Args: pickle.As(args[2]).Items}
		case "_rebuild_tensor", "_rebuild_tensor_v2":
			if negated := len(pickle.As(args[6]).Entries) > 0; negated {
				break
			}
			s, isStorage := args[0].(storage)
			offset, isOffset := args[1].(int)
			v := view{s, name, sizes(args[2]), sizes(args[3])}
			v.offset += offset
			if !isStorage || !isOffset || v.offset < 0 || v.shape == nil || v.strides == nil || len(v.shape) != len(v.strides) {
				return v, fmt.Errorf("tensor %q is malformed", name)
			}
			return v, nil
		}
	}
	return view{}, unsupported(fmt.Sprintf("holds %q, which is sparse, quantised, without data or of a rare type: "+
		"save it as a dense float32 tensor", name))
}

// sizes reads a tuple of integers that are not negative, or returns nil.
func sizes(tuple pickle.Value) []int {
	list := []int{}
	for _, item := range pickle.As(tuple).Items {
		n, ok := item.(int)
		if !ok || n < 0 || len(list) == maxRank {
			return nil
		}
		list = append(list, n)
	}
	return list
}

// gather copies the view out of its storage's bytes, in row-major order.
func (v view) gather(data []byte, budget *byteBudget) (tensor.Tensor, error) {
	t := tensor.Tensor{Shape: v.shape}
	element, err := v.element()
	if err != nil || slices.Contains(v.shape, 0) {
		return t, err
	}
	count, last := 1.0, float64(v.offset)
	for axis, n := range v.shape {
		count, last = count*float64(n), last+float64(n-1)*float64(v.strides[axis])
	}
	if last >= float64(len(data)/element.Size) {
		return t, fmt.Errorf("tensor %q reaches past its storage", v.name)
	}
	if err := budget.spend(4 * count); err != nil {
		return t, err
	}
	t.Values = make([]float32, int(count))
	index, at := make([]int, len(v.shape)), v.offset
	for i := range t.Values {
		t.Values[i] = element.Read(data[at*element.Size:])
		for axis := len(index) - 1; axis >= 0; axis-- {
			at += v.strides[axis]
			index[axis]++
			if index[axis] < v.shape[axis] {
				break
			}
			at, index[axis] = at-index[axis]*v.strides[axis], 0
		}
	}
	return t, nil
}
