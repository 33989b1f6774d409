package training

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/tasks/depth"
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
	Must(Train(t.Context(), Options{Source: "gan.yaml", Out: "whole"}))
	for stop := 2; stop < 6; stop++ {
		ctx, cancel := context.WithCancel(t.Context())
		how := Options{Source: "gan.yaml", Out: fmt.Sprint("stopped", stop), Callbacks: []task.Callback{cancelAt{stop, cancel}}}
		if _, err := Train(ctx, how); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		Must(Train(t.Context(), Options{Source: how.Source, Out: how.Out}))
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

func TestDepthMetricsDoNotDependOnTheRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	Write("depth.yaml", Must(depth.Kind.Demo("data")))
	r := Must(recipe.New(recipe.LoadSource("depth.yaml", []string{"engine=native", "threads=1", "data.size=48,64"})))
	j := &job{Recipe: r, Platform: &platform.Platform{}}
	Check(j.findData(t.Context()))
	sets := j.sets
	model := Must(r.BuildTask())
	b, _, err := r.Trace(model, false)
	Check(err)
	var mu sync.Mutex
	var all []task.Figures
	validate := func(w cluster.World) error {
		p := Must(platform.Open(r.Config))
		defer p.Close()
		for _, v := range b.Variables {
			Check(p.Set(v.Name, v.Initial(0)))
		}
		variants := []evaluate.Variant{{Predictor: &predict.Predictor{Engine: p, Task: model, Options: r.PredictOptions(), Config: r.Config}}}
		totals, err := evaluate.Job{
			World: w, Variants: variants, Set: read.NewReader(&r.Data, r.Kind.Schema, 0).Dataset(sets.Val[0].Entries[:4]),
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
