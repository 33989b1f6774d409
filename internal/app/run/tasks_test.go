package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/png"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/tasks/depth"
	"github.com/stipple-ml/stipple/internal/tasks/nuclei"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/internal/train/predict"
	"github.com/stipple-ml/stipple/task"
)

func TestAResumeAcrossTheDiscriminatorsStartIsExact(t *testing.T) {
	t.Chdir(t.TempDir())
	Squares("data", 6)
	Write("gan.yaml", `{task: autoencode, engine: native, data: {root: data, crop: [12]}, model: {widths: [4, 4], latent: 4, codes: 8, hypotheses: 2},
 loss: {start: 3, warmup: 1, discriminator: {width: 4, layers: 1}}, train: {steps: 6, batch: 4, accumulate: 2}, validate: {every: 2}, log: {every: 1}}`)
	Must(Train(t.Context(), Training{Source: "gan.yaml", Out: "whole"}))
	for stop := 2; stop < 6; stop++ {
		ctx, cancel := context.WithCancel(t.Context())
		how := Training{Source: "gan.yaml", Out: fmt.Sprint("stopped", stop), Callbacks: []task.Callback{cancelAt{stop, cancel}}}
		if _, err := Train(ctx, how); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		Must(Train(t.Context(), Training{Source: how.Source, Out: how.Out}))
		SameRun(t, how.Out, "whole")
	}
}

type cancelAt struct {
	step   int
	cancel func()
}

func (c cancelAt) Notify(e task.Event) error {
	if e.Moment == task.Updated && e.Step == c.step {
		c.cancel()
	}
	return nil
}

func TestRegionsCountEachCellOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	Write("nuclei.yaml", Must(nuclei.Kind.Demo("data")))
	Must(Train(t.Context(), Training{Source: "nuclei.yaml", Out: "run", Overrides: strings.Fields("model.widths=8,16 train.steps=200 train.batch=4 optim.lr=0.01 data.crop=48 validate.every=0")}))
	slide := image.NewRGBA(image.Rect(0, 0, 640, 384))
	draw.Draw(slide, slide.Rect, image.White, image.Point{}, draw.Src)
	for i := range 9 {
		patch := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(fmt.Sprintf("data/train/images/synthetic-%02d.png", i))))))
		draw.Draw(slide, patch.Bounds().Add(image.Pt(i%3*128, i/3*128)), patch, image.Point{}, draw.Src)
	}
	Check(imageio.WritePNG("slide.png", slide))
	count := func(region string) float64 {
		Check(Predict(t.Context(), Usage{Model: "run", Inputs: []string{"slide.png"}, Out: region, Overrides: []string{"predict.region=" + region}}))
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

func TestDepthFiguresDoNotDependOnTheWorkers(t *testing.T) {
	t.Chdir(t.TempDir())
	Write("depth.yaml", Must(depth.Kind.Demo("data")))
	r := Must(newRecipe(loadSource("depth.yaml", []string{"engine=native", "threads=1", "data.size=48,64"})))
	sets := Must(r.findData(t.Context(), cluster.World{}, &past{}))
	model := Must(r.task())
	b, _, err := r.trace(model, false)
	Check(err)
	var mu sync.Mutex
	var all []task.Figures
	validate := func(w cluster.World) error {
		p := Must(openAlone(r.Config))
		defer p.Close()
		for _, v := range b.Variables {
			Check(p.Set(v.Name, v.Initial(0)))
		}
		variants := []evaluate.Variant{{Predictor: &predict.Predictor{Engine: p, Task: model, Options: r.prediction(), Config: r.Config}}}
		totals, err := evaluate.Job{
			World: w, Variants: variants, Set: dataset.NewReader(&r.Data, r.kind.Schema, 0).Dataset(sets.Val[0].Entries[:4]),
			Inspect: func(int, data.Sample, []data.Sample) (*preview.Montage, error) { return nil, nil }, Collect: func(evaluate.Row) error { return nil },
		}.Run(t.Context())
		mu.Lock()
		defer mu.Unlock()
		all = append(all, totals.Compute(variants))
		return err
	}
	Check(validate(cluster.World{}))
	cluster.InProcess(3, func(w cluster.World) { Check(validate(w)) })
	if !maps.Equal(all[0], all[3]) || !(all[0]["abs_rel_pp_gt"] > 0) {
		t.Error(all)
	}
}
