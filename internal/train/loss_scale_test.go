package train

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/task"
)

func TestLossScaleFallsUntilGradientsFit(t *testing.T) {
	settings := []string{"precision=fp16", "train.accumulate=2", "train.steps=12"}
	uninterrupted := &harness{task: regression(false), data: newSamples(8)}
	for _, s := range uninterrupted.data {
		s.Fields["y"].Values[0] = 100
	}
	want := uninterrupted.train(t, settings...)
	scales, skipped := uninterrupted.column("train", "loss_scale"), uninterrupted.column("train", "skipped")
	for step, scale := range scales {
		if scale != initScale/math.Pow(2, skipped[step]) {
			t.Fatalf("scales %v do not follow the skipped updates %v", scales, skipped)
		}
	}
	if n := skipped[11]; n == 0 || n > 6 || uninterrupted.logged != "" {
		t.Errorf("skipped %v, and said %q", skipped, uninterrupted.logged)
	}

	resumed := &harness{task: uninterrupted.task, data: uninterrupted.data}
	resumed.train(t, append(settings, "train.steps=2")...)
	if diff := cmp.Diff(want, resumed.train(t, settings...)); diff != "" {
		t.Error(diff)
	}
}

func TestLossScaleGrows(t *testing.T) {
	r := &harness{task: regression(false), data: newSamples(8)}
	r.train(t, "precision=fp16", "train.steps=1")
	r.saved.State.Optim.Scale = LossScale{Scale: 8, GrowthTracker: growthInterval - 2}
	r.train(t, "precision=fp16", "train.steps=4")
	if got := r.column("train", "loss_scale")[1:]; !slices.Equal(got, []float64{8, 16, 16}) {
		t.Error(got)
	}
}

func TestScalingSavesSmallGradients(t *testing.T) {
	norm := func(precision string) []float64 {
		r := &harness{task: regression(false), data: newSamples(4)}
		r.task.Objectives[0].Loss = func(p task.Pass) []task.Term { return []task.Term{{Sum: graph.Scale(graph.Sum(p.Outputs["y"]), 1e-8)}} }
		r.train(t, "precision="+precision, "train.steps=1")
		return r.column("train", "grad_norm")
	}
	golden.Close(t, "fp16", norm("fp16"), norm("fp32"), 0x1p-9)
	golden.Close(t, "bf16", norm("bf16"), norm("fp32"), 0x1p-6)
}

func TestANaNIsNotTakenForOverflow(t *testing.T) {
	r := &harness{task: regression(false), data: newSamples(4)}
	r.data[1].Fields["x"].Values[0] = float32(math.NaN())
	if err := r.try(t, "precision=fp16"); err == nil || !strings.Contains(err.Error(), "update 1: it first appeared in input x, on sample1") {
		t.Error(err)
	}
}
