package imageio

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir"
)

func TestWrittenLabelsReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 90 {
		shape := []int{2 + r.IntN(4), 1 + r.IntN(9), 5 + r.IntN(9), 1}[i%2:]
		origin := Origin{Array: &Array{Format: []string{"tiff", "npy", "tiff"}[i%3], Shape: shape}}
		values := []int32{0, r.Int32N(256), []int32{7, 300, 70000, Coloured + 0x102030}[r.IntN(4-i%3%2)]}
		classes, want := make([]float32, ir.Size(shape)), []int32{}
		if origin.Extension() == ".npy" && shape[0] <= 4 {
			continue // so few slices read as channels
		}
		for k := range classes {
			classes[k] = float32(r.IntN(3))
			want = append(want, values[int(classes[k])])
		}
		dir := t.TempDir()
		if err := origin.WriteLabels(filepath.Join(dir, "a"), classes, values); err != nil {
			t.Fatal(err)
		}
		paths, _ := filepath.Glob(filepath.Join(dir, "a.*"))
		file, _ := Open(paths[0])
		a := decode(t, file)
		if got, err := a.Labels(false); err != nil || !slices.Equal(got, want) || !slices.Equal(a.Space(), origin.Array.Space()) {
			t.Fatalf("%s of %v with %v: %v, %v", paths[0], shape, values, a.Shape, err)
		}
	}
}
