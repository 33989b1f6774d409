package data

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func TestKnownResults(t *testing.T) {
	labels := func(height, width int, values ...float32) Sample {
		return Sample{Fields: map[string]Field{"f": {Labels, []int{height, width, 1}, values}}}
	}
	image := func(row ...float32) Sample {
		return Sample{Fields: map[string]Field{"f": {Image, []int{1, len(row), 1}, row}}}
	}
	s, mirrored := labels(2, 3, 1, 2, 3, 4, 5, 6), []int{0, 2, 1}
	for name, pair := range map[string][2]Sample{
		"flip y":    {Flip(s, 0), labels(2, 3, 4, 5, 6, 1, 2, 3)},
		"flip x":    {Flip(s, 1), labels(2, 3, 3, 2, 1, 6, 5, 4)},
		"transpose": {Transpose(s, 0, 1), labels(3, 2, 1, 4, 2, 5, 3, 6)},
		"crop":      {Crop(s, []int{1, -1}, []int{2, 3}), labels(2, 3, Ignore, 4, 5, Ignore, Ignore, Ignore)},
		"crop away": {Crop(s, []int{0, 7}, []int{1, 1}), labels(1, 1, Ignore)},
		"mirrored":  {Flip(Sample{Fields: s.Fields, Twins: mirrored}, 1), Sample{Fields: labels(2, 3, 3, 1, 2, 6, 5, 4).Fields, Twins: mirrored}},
		"resize":    {Resize(s, []int{1, 6}), labels(1, 6, 4, 4, 5, 5, 6, 6)},
		"warp":      {Warp(s, Field{Shape: []int{1, 3, 2}, Values: []float32{0, 0.6, 1.4, 2, 0, 2.5}}), labels(1, 3, 2, 6, Ignore)},
		"linear":    {Resize(image(0, 4), []int{1, 4}), image(0, 1, 3, 4)},
		"between":   {Warp(image(0, 4), Field{Shape: []int{1, 1, 2}, Values: []float32{0, 0.25}}), image(1)},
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
		for _, restored := range []Sample{Flip(Flip(s, axis), axis), Transpose(Transpose(s, 0, axis), axis, 0), Crop(Crop(s, offset, larger), back, space)} {
			if diff := cmp.Diff(s, restored); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}
