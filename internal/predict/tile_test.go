package predict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/golden"
	"github.com/stipple-ml/stipple/internal/ir"
)

func noise(shape ...int) data.Sample {
	return data.Sample{Fields: map[string]data.Field{"x": {Shape: shape, Values: golden.Noise(0, ir.Size(shape))}}}
}

func TestTilesOfTheIdentityGiveTheInput(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 60 {
		settings := config.Predict{Tile: 16 + r.IntN(50), Overlap: 0.25 * float64(r.IntN(4))}
		s := noise([][]int{{1 + r.IntN(150), 1 + r.IntN(150), 2}, {1 + r.IntN(40), 20, 1 + r.IntN(40), 1}}[i%2]...)
		got, err := tiled(t.Context(), s, settings, func(tile data.Sample) (data.Sample, error) {
			if slices.Max(tile.Space()) > settings.Tile {
				t.Fatalf("a tile of %v is over %d", tile.Space(), settings.Tile)
			}
			return tile, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		golden.Close(t, fmt.Sprint(s.Space(), settings), got.Fields["x"].Values, s.Fields["x"].Values, 1e-5)
	}
}

func TestTileEdgesCountForLittle(t *testing.T) {
	s := noise(1, 192, 1)
	got, err := tiled(t.Context(), s, config.Predict{Tile: 64, Overlap: 0.5}, func(tile data.Sample) (data.Sample, error) {
		tile.Fields["x"].Values[0]++
		tile.Fields["x"].Values[63]++
		return tile, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	golden.Close(t, "inner pixels", got.Fields["x"].Values[1:191], s.Fields["x"].Values[1:191], 0.001)
}
