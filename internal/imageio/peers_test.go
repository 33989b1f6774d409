package imageio_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/golden"
	"github.com/stipple-ml/stipple/internal/imageio"
	. "github.com/stipple-ml/stipple/internal/testenv"
)

func TestFilesReadAsOtherLibrariesReadThem(t *testing.T) {
	var cases []struct {
		Path, Values string
		Shape        []int
		Affine       [][]float64
	}
	Check(json.Unmarshal(Python(t, "nibabel", "read_images.py", t.TempDir(), Data(t, "formats")), &cases))
	t.Logf("%d files", len(cases))
	for _, c := range cases {
		t.Run(filepath.Base(c.Path), func(t *testing.T) {
			a, err := Must(imageio.Open(c.Path)).Decode()
			if err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(a.Shape, c.Shape) {
				t.Fatalf("shape %v, want %v", a.Shape, c.Shape)
			}
			var got []float64
			a.Each(func(v float64) { got = append(got, v) })
			want := make([]float64, len(got))
			Must(binary.Decode(Must(os.ReadFile(c.Values)), binary.LittleEndian, want))
			if a.Format == "jpeg" || strings.Contains(c.Path, "jpeg-") {
				golden.Close(t, "values", got, want, 4.0/250) // JPEG leaves its rounding to the decoder
			} else {
				golden.Close(t, "values", got, want, 1e-15) // scaling may or may not fuse its product
			}
			if len(c.Affine) > 0 {
				golden.Close(t, "affine", slices.Concat(a.Affine[0][:], a.Affine[1][:], a.Affine[2][:], a.Affine[3][:]), slices.Concat(c.Affine...), 1e-6)
			}
		})
	}
}
