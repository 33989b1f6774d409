package native

import (
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir"
)

// offsets lists where a view's elements lie, in order.
func offsets(v view) []int {
	all := make([]int, ir.Size(v.shape))
	for i := range all {
		for axis, n := range v.shape {
			all[i] += i / ir.Size(v.shape[axis+1:]) % n * v.strides[axis]
		}
	}
	return all
}

func TestReshapingAView(t *testing.T) {
	for _, c := range []struct {
		from, strides, to []int
		possible          bool
	}{
		{[]int{2, 3, 4}, []int{12, 4, 1}, []int{3, 1, 8}, true},
		{[]int{2, 3, 4}, []int{36, 12, 1}, []int{6, 2, 2}, true},
		{[]int{2, 3, 4}, []int{36, 12, 1}, []int{3, 2, 4, 1}, true},
		{[]int{2, 1, 3, 4}, []int{0, 7, 0, 1}, []int{6, 4}, true},
		{[]int{2, 3, 4}, []int{36, 12, 1}, []int{2, 12}, false},
		{[]int{2, 3, 4}, []int{4, 8, 1}, []int{3, 2, 4}, false},
		{[]int{3, 4}, []int{1, 3}, []int{3, 2, 2}, false},
	} {
		v := view{shape: c.from, strides: c.strides}
		if got, ok := v.reshape(c.to); ok != c.possible || ok && !slices.Equal(offsets(got), offsets(v)) {
			t.Errorf("%+v gave strides %v, %v", c, got.strides, ok)
		}
	}
}
