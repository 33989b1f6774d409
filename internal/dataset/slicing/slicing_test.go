package slicing

import (
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A volume stored as FreeSurfer's (i, j, k) must give QuickNAT's slices.
func TestSlicesRunAsPublished(t *testing.T) {
	const superior, anterior, right = 2, 3, 4
	f := data.Field{Shape: []int{superior, anterior, right, 3}}
	for _, at := range tensor.Positions(f.Space()) {
		f.Values = append(f.Values, float32(right-1-at[2]), float32(superior-1-at[0]), float32(at[1]))
	}
	s := data.Sample{Fields: map[string]data.Field{"ijk": f}}
	for name, rowAndColumn := range map[string][2]int{"coronal": {0, 1}, "axial": {2, 0}, "sagittal": {1, 2}} {
		v := Named(name)
		got := v.Slices(s).Fields["ijk"]
		for i, at := range tensor.Positions(got.Space()) {
			if ijk := got.Values[3*i:]; int(ijk[rowAndColumn[0]]) != at[1] || int(ijk[rowAndColumn[1]]) != at[2] {
				t.Fatalf("%s has %v at %v", name, ijk[:3], at)
			}
		}
		if !slices.Equal(v.Box(got.Shape[0], got.Shape[1:]), f.Space()) || !slices.Equal(v.Volume(v.Slices(s)).Fields["ijk"].Values, f.Values) {
			t.Errorf("%s is not undone", name)
		}
	}
}
