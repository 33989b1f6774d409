package inference

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// canonical reads a file with its axes to superior, anterior and right.
func canonical(path string) *imageio.Raster {
	return Must(Must(Must(imageio.Open(path)).Decode()).Canonical()).Raster()
}

func TestVolumesGiveOneResultInAnyStorage(t *testing.T) {
	t.Chdir(t.TempDir())
	Scans("data/train", RAS, 6)
	Scans("data/val", RAS, 2)
	Scans("turned", LIA, 2)
	Scans("coarse", Scan{Size: [3]int{12, 10, 7}, Affine: &[3][4]float64{{1}, {0, 1}, {0, 0, 2, 0.4}}}, 2)
	for name, settings := range map[string]string{
		"3d":    "model.widths=8,8 train.steps=150",
		"views": "model.widths=8,8 model.dropout=0.05 data.views=axial,coronal,sagittal train.steps=200 data.twins={1:\t2} augment.flip=[] loss.edge=1",
	} {
		Must(training.Train(t.Context(), training.Options{Source: "data", Out: name, Overrides: append(strings.Split(settings, " "), "optim.lr=0.02", "validate.every=0")}))
		for input, least := range map[string]float64{"data": 0.95, "turned": 0.95, "coarse": 0.85} {
			out := filepath.Join(name+"-out", input)
			if e := Must(Evaluate(t.Context(), Options{Model: name, Inputs: []string{input}, Out: out})); e.Metrics["dice"] < least {
				t.Errorf("%s on %s: %v", name, input, e.Metrics)
			}
		}
		if !slices.Equal(canonical(name+"-out/data/v1.nii").Values, canonical(name+"-out/turned/v1.nii").Values) {
			t.Errorf("%s depends on the order of storage", name)
		}
	}

	Check(Predict(t.Context(), Options{Model: "3d,views", Inputs: []string{"turned"}, Out: "both", Overrides: []string{"predict.probabilities=true", "predict.tile=10"}}))
	if e := Must(Evaluate(t.Context(), Options{Inputs: []string{"data"}, Predictions: "both"})); e.Metrics["dice_case"] < 0.95 || e.Metrics["hd95"] > 1 {
		t.Error(e.Metrics)
	}
	if p := canonical("both/probabilities/v0.nii"); !slices.Equal(p.Shape, []int{14, 10, 12, 3}) || math.Abs(float64(p.Values[0]+p.Values[1]+p.Values[2]-1)) > 1e-5 {
		t.Error(p.Shape, p.Values[:3])
	}

	Check(Predict(t.Context(), Options{Model: "views", Inputs: []string{"coarse"}, Out: "draws", Overrides: []string{"predict.samples=4"}}))
	cell := func(table string) float64 {
		return Must(strconv.ParseFloat(Must(csvtable.Read("draws/" + table + ".csv"))[1].Cells[2], 64))
	}
	if volume, cv, iou := cell("volume"), cell("cv"), cell("iou"); math.Abs(volume-160) > 30 || cv <= 0 || cv > 0.5 || iou >= 1 || iou < 0.2 {
		t.Errorf("volume %v, CV %v, IoU %v", volume, cv, iou)
	}
	if slices.Max(canonical("draws/entropy/v0.nii").Values) <= 0 {
		t.Error("there is no entropy")
	}
}
