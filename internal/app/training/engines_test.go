package training

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/testutil/fakecuda"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func onTorch(t *testing.T) []string {
	if _, err := torch.Load(""); err != nil {
		Lacks(t, "%v", err)
	}
	return []string{"engine=torch", "device=" + Device()}
}

func metricValues(run, split, name string) (values []float64) {
	for _, row := range Rows(run) {
		if row["split"] == split {
			values = append(values, row[name].(float64))
		}
	}
	return values
}

func TestTenUpdatesFollowPyTorchOnTorch(t *testing.T) { followPyTorch(t, onTorch(t)...) }

func TestARunMovesBetweenEngines(t *testing.T) {
	settings := onTorch(t)
	native := eventful(t, "train.steps=12", "optim.lr=1e-3")
	native.must(t)
	mixed := native.elsewhere(t)
	mixed.until(3).must(t, settings...)
	mixed.until(6).must(t)
	contains(t, mixed.must(t, settings...), "engine: torch", "resuming from step 6")
	for _, metric := range [][2]string{{"train", "loss"}, {"train", "grad_norm"}, {"val", "loss_ema_flip"}} {
		golden.Close(t, metric[1], metricValues(mixed.Out, metric[0], metric[1]), metricValues(native.Out, metric[0], metric[1]), 1e-3)
	}
	loss := func(settings ...string) []float64 {
		data := Must(config.Load(mixed.Source)).Data.Root
		return []float64{Must(inference.Evaluate(t.Context(), inference.Options{Model: mixed.Out, Inputs: []string{data}, Overrides: settings})).Metrics["loss"]}
	}
	golden.Close(t, "one model on both", loss(settings...), loss("engine=native"), 1e-5)
}

func TestNarrowPrecisionsLearn(t *testing.T) {
	for _, engine := range []string{"native", "torch"} {
		t.Run(engine, func(t *testing.T) {
			a := eventful(t, "train.steps=40", "validate={every: 0}", "optim={lr: 0.02}", "log.previews=0")
			if engine == "torch" {
				a.Overrides = append(a.Overrides, onTorch(t)...)
			}
			a.must(t)
			wide := metricValues(a.Out, "val", "loss")[0]
			for _, precision := range []string{"bf16", "fp16"} {
				narrow := a.elsewhere(t)
				contains(t, narrow.must(t, "precision="+precision), precision)
				if got := metricValues(narrow.Out, "val", "loss")[0]; got == wide || math.Abs(got/wide-1) > 0.25 || metricValues(narrow.Out, "val", "dice")[0] < 0.9 {
					t.Errorf("%s ends with loss %v, and fp32 with %v", precision, got, wide)
				}
			}
		})
	}
}

func TestRanksResumeExactlyAndInAnyNumber(t *testing.T) {
	on := func(workers int, a attempt) (said string) {
		cluster.InProcess(workers, func(w cluster.World) {
			own := a
			own.World = w
			if text, err := own.try(t); a.stopAt == 0 && err != nil || !w.IsRankZero() && text != "" {
				t.Errorf("rank %d: %v %s", w.Rank, err, text)
			} else if w.IsRankZero() {
				said = text
			}
		})
		return said
	}
	alone := eventful(t, "train.steps=10", "optim.lr=1e-3", "train.sync_bn=true")
	alone.must(t)
	unbroken, broken, varied := alone.elsewhere(t), alone.elsewhere(t), alone.elsewhere(t)
	contains(t, on(2, unbroken), "first of 2 ranks")
	for i, step := range []int{3, 4, 7, 0} {
		on(2, broken.until(step))
		on([]int{3, 1, 4, 2}[i], varied.until(step))
	}
	SameRun(t, broken.Out, unbroken.Out)
	golden.Close(t, "losses", metricValues(varied.Out, "train", "loss"), metricValues(alone.Out, "train", "loss"), 1e-4)
	if !slices.Equal(metricValues(varied.Out, "val", "step"), metricValues(alone.Out, "val", "step")) {
		t.Error("validations were lost or repeated")
	}
}

func TestRanksWithDifferentRunsAreRefused(t *testing.T) {
	a := eventful(t, "train.steps=1")
	cluster.InProcess(2, func(w cluster.World) {
		own := a
		own.World = w
		if _, err := own.try(t, fmt.Sprint("seed=", w.Rank), fmt.Sprint("data.prefetch=", w.Rank+1)); err == nil || !strings.Contains(err.Error(), "seed from 0 to 1") {
			t.Errorf("rank %d: %v", w.Rank, err)
		}
	})
}

func TestSeveralBucketsGiveTheSameUpdate(t *testing.T) {
	alone := eventful(t, "model={widths: [8, 256, 256]}", "train={steps: 2, batch: 3, sync_bn: true}", "optim={name: sgd, schedule: constant}", "validate={every: 0}", "log={every: 1, previews: 0}")
	alone.must(t)
	shared := alone.elsewhere(t)
	cluster.InProcess(2, func(w cluster.World) {
		own := shared
		own.World = w
		if _, err := own.try(t); err != nil {
			t.Error(err)
		}
	})
	for _, name := range []string{"loss", "grad_norm"} {
		golden.Close(t, name, metricValues(shared.Out, "train", name), metricValues(alone.Out, "train", name), 1e-4)
	}
}

func TestTheLoopWaitsForTheStandInOnlyToLog(t *testing.T) {
	if !fakecuda.Enter(t) {
		return
	}
	dir := t.TempDir()
	Squares(dir, 5)
	waits := func(steps int) int {
		a := attempt{Options: Options{Source: dir, Out: t.TempDir()}}
		return fakecuda.Count(func() {
			said := a.must(t, "device=cuda", "gpu.check=false", "model.widths=[8,16]", "data.repeat=1000", "validate.every=0", "log.every=20", fmt.Sprint("train.steps=", steps))
			contains(t, said, "tf32=true", "fusion, graphs")
		}, "waits")["waits"]
	}
	waits(20)
	// The progress bar may ask once a second.
	began := time.Now()
	if few, more := waits(40), waits(140); more-few > 5+int(time.Since(began).Seconds()) || more-few < 1 {
		t.Errorf("%d waits in 2 rows of the log, and %d in 7", few, more)
	}
}
