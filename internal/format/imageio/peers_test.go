package imageio_test

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestFilesReadAsOtherLibrariesReadThem(t *testing.T) {
	var cases []struct {
		Path, Values string
		Shape        []int
		Affine       [][]float64
	}
	Check(json.Unmarshal(Python(t, "nibabel", "oracles.read_images", t.TempDir(), Data(t, "formats")), &cases))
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

func TestNibabelReadsResultsOnTheirInputsGrid(t *testing.T) {
	var paths []string
	for _, path := range Must(filepath.Glob(filepath.Join(Data(t, "formats"), "nifti", "*"))) {
		if !imageio.IsImageName(path) {
			continue
		}
		origin := imageio.Origin{Path: path, Array: Must(Must(Must(imageio.Open(path)).Decode()).Canonical())}
		all, first, classes := origin.Array.Raster(), &imageio.Raster{Shape: append(origin.Array.Space(), 1)}, []float32{}
		for pixel := range slices.Chunk(all.Values, origin.Array.Colours()) {
			class := float32(0)
			if pixel[0] > 50 {
				class = 1
			}
			first.Values, classes = append(first.Values, pixel[0]), append(classes, class)
		}
		copied, labels := filepath.Join(t.TempDir(), "copy"), filepath.Join(t.TempDir(), "labels")
		Check(origin.Write(copied, first, false))
		Check(origin.WriteLabels(labels, classes, []int32{0, 1}))
		if strings.HasSuffix(path, ".hdr") { // nibabel does not look for a zipped .img, and the .nii has the same content
			path = imageio.Stem(path) + ".nii.gz"
		}
		paths = append(paths, path, copied+origin.Extension(), labels+origin.Extension())
	}
	Python(t, "nibabel", "oracles.check_scans", paths...)
	if len(paths) < 3*14 {
		t.Errorf("only %d volumes", len(paths)/3)
	}
}
