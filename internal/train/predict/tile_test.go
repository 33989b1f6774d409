package predict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func noise(shape ...int) data.Sample {
	return data.Sample{Fields: map[string]data.Field{"x": {Shape: shape, Values: golden.Noise(0, ir.Size(shape))}}}
}

// blended returns the result of a tiler, and the most values that it held.
func blended(t *testing.T, tiles *tiler, s data.Sample, forward func(offset []int, window data.Sample)) (_ []float32, held int) {
	result := &canvas{space: s.Space()}
	err := tiles.run(t.Context(), func(offset, space []int) (data.Sample, error) {
		window, now := data.Crop(s, offset, space), 0
		for _, c := range tiles.cells {
			now += len(c.weight)
		}
		held = max(held, now)
		forward(offset, window)
		return window, nil
	}, func(offset []int, piece data.Sample) error { return result.add(offset, piece, 1) })
	if err != nil || len(tiles.cells) > 0 {
		t.Fatal(err, len(tiles.cells))
	}
	return result.Fields["x"].Values, held
}

func TestTilesOfTheIdentityGiveTheInput(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 60 {
		s := noise([][]int{{1 + r.IntN(150), 1 + r.IntN(150), 2}, {1 + r.IntN(40), 20, 1 + r.IntN(40), 1}}[i%2]...)
		var window []int
		var overlap []float64
		for _, side := range s.Space() {
			overlap = append(overlap, 0.25*float64(r.IntN(4)))
			window = append(window, shrinkToFit(side, 8+r.IntN(90), overlap[len(window)]))
		}
		got, _ := blended(t, newTiler(s.Space(), window, overlap), s, func([]int, data.Sample) {})
		golden.Close(t, fmt.Sprint(s.Space(), window, overlap), got, s.Fields["x"].Values, 1e-5)
	}
}

func TestTileEdgesCountForLittle(t *testing.T) {
	s := noise(1, 192, 1)
	got, _ := blended(t, newTiler(s.Space(), []int{1, 64}, []float64{0, 0.5}), s, func(_ []int, window data.Sample) {
		window.Fields["x"].Values[0]++
		window.Fields["x"].Values[63]++
	})
	golden.Close(t, "inner pixels", got[1:191], s.Fields["x"].Values[1:191], 0.001)
}

func TestLessThanAStripIsHeld(t *testing.T) {
	s := noise(1000, 400, 1)
	if _, held := blended(t, newTiler(s.Space(), []int{64, 64}, []float64{0.25, 0.25}), s, func([]int, data.Sample) {}); held > 64*400/2 {
		t.Errorf("%d pixels were held", held)
	}
}

func TestStarts(t *testing.T) {
	for _, c := range []struct {
		side, window int
		overlap      float64
		want         []int
	}{
		{13, 8, 0.5, []int{0, 2, 5}}, {15, 8, 0.5, []int{0, 4, 7}}, {1242, 704, 0.7, []int{0, 179, 359, 538}}, {375, 352, 0.7, []int{0, 23}},
		{1024, 384, 0.7, []int{0, 107, 213, 320, 427, 533, 640}}, {352, 320, 0.9, []int{0, 16, 32}}, {8, 8, 0.5, []int{0}}, {5, 3, 0.99, []int{0, 1, 2}},
	} {
		if got := windowStarts(c.side, c.window, c.overlap); !slices.Equal(got, c.want) {
			t.Errorf("%v gave %v", c, got)
		}
	}
}
