package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBF16Storage(t *testing.T) {
	forVectorSets(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for cols := 1; cols < 70; cols++ {
			const rows, row = 3, 75
			values, got, want := noise(r, rows*row), make([]uint16, rows*row), make([]uint16, rows*row)
			s.Narrow(got[1:], row-1, values, row, rows, cols)
			portable.Narrow(want[1:], row-1, values, row, rows, cols)
			if !slices.Equal(got, want) {
				t.Fatalf("Narrow differs with %d columns", cols)
			}
			wide := slices.Clone(values)
			s.Widen(values, row, got[1:], row-1, rows, cols)
			portable.Widen(wide, row, got[1:], row-1, rows, cols)
			compare(t, "Widen", values, wide, 0, 0)
		}
	})
}

func TestTransformsOfAnImage(t *testing.T) {
	forVectorSets(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for range 200 {
			const tiles, pixel = 2, 35
			transform, side, channels := InputTransform, 6, []int{5, 16, 19, 32}[r.IntN(4)]
			if r.IntN(2) == 0 {
				transform, side = OutputGradTransform, 4
			}
			src := ImageTiles{Tiles: Tiles{noise(r, 60*pixel), 4 * pixel, 10 * pixel, pixel}, BF16: r.IntN(2) == 0, Bottom: side, Right: side}
			if src.BF16 {
				portable.Narrow(AsBF16(src.Data), 0, slices.Clone(src.Data), 0, 1, len(src.Data))
			}
			if r.IntN(4) > 0 {
				src.Top, src.Left, src.Bottom, src.Right = r.IntN(3), r.IntN(3), side-r.IntN(3), side-r.IntN(3)
			}
			src.First = 1 - src.Top*src.Row - src.Left*src.Col
			got := Tiles{noise(r, 72*pixel), pixel, 12 * pixel, 2 * pixel}
			want, scratch := got, make([]float32, 36*channels)
			want.Data = slices.Clone(got.Data)
			s.TransformImage(transform, got, &src, tiles, channels, scratch)
			s.transformCopies(transform, want, &src, tiles, channels, scratch)
			compare(t, "TransformImage", got.Data, want.Data, 0, 0)
		}
	})
}
