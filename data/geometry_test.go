package data

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/golden"
	"github.com/stipple-ml/stipple/internal/ir"
)

func TestKnownResults(t *testing.T) {
	labels := func(height, width int, values ...float32) Sample {
		return Sample{Fields: map[string]Field{"f": {Labels, []int{height, width, 1}, values}}}
	}
	s := labels(2, 3, 1, 2, 3, 4, 5, 6)
	for name, pair := range map[string][2]Sample{
		"flip y":    {Flip(s, 0), labels(2, 3, 4, 5, 6, 1, 2, 3)},
		"flip x":    {Flip(s, 1), labels(2, 3, 3, 2, 1, 6, 5, 4)},
		"transpose": {Transpose(s), labels(3, 2, 1, 4, 2, 5, 3, 6)},
		"crop":      {Crop(s, []int{1, -1}, []int{2, 3}), labels(2, 3, Ignore, 4, 5, Ignore, Ignore, Ignore)},
		"crop away": {Crop(s, []int{0, 7}, []int{1, 1}), labels(1, 1, Ignore)},
		"original":  {s, labels(2, 3, 1, 2, 3, 4, 5, 6)},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestInversesRestoreEveryField(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var space, offset, back, larger []int
		for range 2 + r.IntN(2) {
			side, margin := 1+r.IntN(6), r.IntN(3)
			space, offset, back, larger = append(space, side), append(offset, -margin), append(back, margin), append(larger, side+margin+r.IntN(3))
		}
		s := Sample{ID: "a", Fields: map[string]Field{}}
		for name, f := range map[string]Field{"image": {Kind: Image, Shape: []int{3}}, "labels": {Kind: Labels, Shape: []int{1}}} {
			f.Shape = append(slices.Clip(space), f.Shape...)
			f.Values = golden.Noise(len(name), ir.Size(f.Shape))
			s.Fields[name] = f
		}
		axis := r.IntN(len(space))
		for _, restored := range []Sample{Flip(Flip(s, axis), axis), Transpose(Transpose(s)), Crop(Crop(s, offset, larger), back, space)} {
			if diff := cmp.Diff(s, restored); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}
