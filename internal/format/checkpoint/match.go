package checkpoint

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// A Match says how a file's weights fit a model, like the missing and unexpected keys of load_state_dict.
// Mismatched tensors have another shape.
type Match struct {
	Matched                         Tensors
	Missing, Unexpected, Mismatched []string
}

// Match compares weights with a model's variables, by name and shape.
func (t Tensors) Match(variables []*trace.Variable) Match {
	m, unexpected := Match{Matched: Tensors{}}, maps.Clone(t)
	for _, v := range variables {
		switch value, ok := t[v.Name]; {
		case !ok:
			m.Missing = append(m.Missing, v.Name)
		case !slices.Equal(value.Shape, v.Shape):
			m.Mismatched = append(m.Mismatched, fmt.Sprintf("%s (%v in the file, %v in the model)", v.Name, value.Shape, v.Shape))
		default:
			m.Matched[v.Name] = value
		}
		delete(unexpected, v.Name)
	}
	m.Unexpected = slices.Sorted(maps.Keys(unexpected))
	return m
}

// Complete reports whether every variable has a value.
func (m Match) Complete() bool { return len(m.Missing)+len(m.Mismatched) == 0 }

func (m Match) String() string {
	parts := []string{fmt.Sprintf("%d fit", len(m.Matched))}
	tell := func(what string, names []string) {
		if len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s: %s", len(names), what, fault.List(names)))
		}
	}
	tell("missing", m.Missing)
	tell("unexpected", m.Unexpected)
	tell("mismatched", m.Mismatched)
	return strings.Join(parts, "; ")
}

// Equal reports whether two sets of tensors have the same names, shapes and bits.
func (t Tensors) Equal(other Tensors) bool {
	sameBits := func(x, y float32) bool { return math.Float32bits(x) == math.Float32bits(y) }
	return maps.EqualFunc(t, other, func(a, b tensor.Tensor) bool {
		return slices.Equal(a.Shape, b.Shape) && slices.EqualFunc(a.Values, b.Values, sameBits)
	})
}
