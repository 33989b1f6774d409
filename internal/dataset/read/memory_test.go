package read

import (
	"bytes"
	"compress/gzip"
	"math"
	"os"
	"runtime"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestALargeScanIsReadInPartsWithTheSameResult(t *testing.T) {
	t.Chdir(t.TempDir())
	image, labels := Organs(0)
	shifted := Scan{Size: [3]int{20, 18, 22}, Affine: &[3][4]float64{{0.5, 0.02, 0, 0.3}, {-0.02, 0.5, 0, 0.4}, {0, 0, 0.5, 1.1}}}
	RAS.Write("t1.nii", image)
	shifted.Write("t2.nii", image)
	shifted.Write("labels.nii", labels)
	LIA.Write("mask.nii", func(_, a, _ float64) float64 { return math.Floor(a / 3) })
	schema := dataset.Schema{Fields: []dataset.Field{dataset.Images, {Name: "labels", Kind: data.Labels}, dataset.Mask}}
	e := &dataset.Entry{Files: map[string][]string{"images": {"t1.nii", "t2.nii"}, "labels": {"labels.nii"}, "mask": {"mask.nii"}}}
	d := &Must(config.Parse("test", "data: {dims: 3, channels: 2, classes: 3}")).Data
	stats, whole := Must(Describe(schema, e, d)), Must(Open(schema, e, d))

	defer func(usual int) { maxEagerValues = usual }(maxEagerValues)
	maxEagerValues = 100
	parts := Must(Open(schema, e, d))
	if len(parts.eager.Fields) > 0 || parts.Thumbnail().Fields["labels"].Kind != data.Labels {
		t.Error("some field is held as floats, or the thumbnail lacks its labels")
	}
	offset, space := []int{5, 2, 6}, []int{3, 4, 5}
	if diff := cmp.Diff(
		[]any{stats, whole.Sample(), whole.Crop(offset, space)},
		[]any{Must(Describe(schema, e, d)), parts.Sample(), parts.Crop(offset, space)},
	); diff != "" {
		t.Errorf("%.2000s", diff)
	}
}

func TestDecodingAScanMakesNoSpareCopy(t *testing.T) {
	t.Chdir(t.TempDir())
	Scan{Size: [3]int{128, 128, 32}}.Write("a.nii", func(r, _, _ float64) float64 { return r })
	content := Must(os.ReadFile("a.nii"))
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	Must(w.Write(content))
	Check(w.Close())
	Write("a.nii.gz", zipped.String())
	for path, want := range map[string]int{"a.nii": len(content), "a.nii.gz": len(content) + zipped.Len()} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		Must(Must(imageio.Open(path)).Decode())
		runtime.ReadMemStats(&after)
		spent, estimate := int(after.TotalAlloc-before.TotalAlloc), int(imageio.Footprint(path))
		if estimate != want || spent > want+want/5 {
			t.Errorf("%s took %d bytes, and was estimated at %d, want %d", path, spent, estimate, want)
		}
	}
}
