package inference

import (
	"bytes"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks/nuclei"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestRegionsCountEachCellOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	Write("nuclei.yaml", Must(nuclei.Kind.Demo("data")))
	Must(training.Train(t.Context(), training.Options{Source: "nuclei.yaml", Out: "run", Overrides: strings.Fields("model.widths=8,16 train.steps=200 train.batch=4 optim.lr=0.01 data.crop=48 validate.every=0")}))
	slide := image.NewRGBA(image.Rect(0, 0, 640, 384))
	draw.Draw(slide, slide.Rect, image.White, image.Point{}, draw.Src)
	for i := range 9 {
		patch := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(fmt.Sprintf("data/train/images/synthetic-%02d.png", i))))))
		draw.Draw(slide, patch.Bounds().Add(image.Pt(i%3*128, i/3*128)), patch, image.Point{}, draw.Src)
	}
	Check(imageio.WritePNG("slide.png", slide))
	count := func(region string) float64 {
		Check(Predict(t.Context(), Options{Model: "run", Inputs: []string{"slide.png"}, Out: region, Overrides: []string{"predict.region=" + region}}))
		cells := len(Must(csvtable.Read(region+"/slide.csv"))) - 1
		if last := slices.Max(canonical(region + "/slide.png").Values); int(last) != cells {
			t.Errorf("the map has %v cells, and the table %d", last, cells)
		}
		return float64(cells)
	}
	if whole, tiled := count("1024"), count("200"); whole < 200 || math.Abs(tiled/whole-1) > 0.01 {
		t.Errorf("%v cells in regions, and %v as a whole", tiled, whole)
	}
}
