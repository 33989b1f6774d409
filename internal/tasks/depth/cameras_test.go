package depth

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestCamerasFollowResizedFrames(t *testing.T) {
	const nyu, tum = "hall/rgb_1.jpg hall/sync_depth_1.png", "freiburg1/rgb.txt freiburg1/rgb/1.00.png freiburg1/depth/1.00.png"
	for _, c := range []struct {
		files   string
		size    image.Point
		setting string
		want    []float32
		said    string
	}{
		{nyu, kinectSize, "seed=0", []float32{518.8579, 519.46961, 325.58245, 253.73617}, "[] []"},
		{nyu, image.Pt(320, 240), "seed=0", []float32{259.42895, 259.734805, 162.541225, 126.618085}, "rescaled to frames of 320×240"},
		{tum, image.Pt(160, 120), "seed=0", []float32{129.325, 129.125, 79.275, 63.45}, "rescaled"},
		{nyu, image.Pt(96, 64), "seed=0", nil, "proportions differ from 96×64"},
		{nyu + " intrinsics.txt", image.Pt(96, 64), "seed=0", []float32{80, 80, 48, 32}, "[] []"},
		{nyu, image.Pt(96, 64), "data.intrinsics=1600,1600,960,640", nil, "data.intrinsics=1600,1600,960,640,1920,1280"},
		{nyu, image.Pt(96, 64), "data.intrinsics=1600,1600,959.5,639.5,1920,1280", []float32{80, 80, 47.5, 31.5}, "rescaled"},
		{nyu, image.Pt(96, 64), "data.intrinsics=80,80,-20,5,96,64", []float32{80, 80, -20, 5}, "[] []"},
	} {
		t.Chdir(t.TempDir())
		for name := range strings.FieldsSeq(c.files) {
			if imageio.IsImageName(name) {
				Check(imageio.WritePNG(name, image.NewGray(image.Rectangle{Max: c.size})))
			} else {
				Write(name, "80 0 48\n0 80 32\n0 0 1")
			}
		}
		settings, schema := Must(config.Parse("test", "data: {root: ., val_fraction: 0}", c.setting)), Kind.Schema
		Must(configure(settings)).Hooks().BeforeListing(&schema)
		sets := Must(find.Sets(settings, schema, nil))
		got, said := sets.Train.Entries[0].Constants[intrinsics].Values, fmt.Sprint(sets.Notes, sets.Problems)
		near := func(a, b float32) bool { return max(a-b, b-a) < 1e-4 }
		if !slices.EqualFunc(got, c.want, near) || !strings.Contains(said, c.said) {
			t.Errorf("%s of %v with %s gave %v, and said %s", c.files, c.size, c.setting, got, said)
		}
	}
}
