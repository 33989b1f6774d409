package train

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/task"
)

// together runs a copy of the rig on each worker, and returns the leader's with each worker's error.
func together(t *testing.T, workers int, r rig, settings ...string) (*rig, []error) {
	rigs, errs := slices.Repeat([]rig{r}, workers), make([]error, workers)
	cluster.InProcess(workers, func(w cluster.World) {
		rigs[w.Rank].world = w
		errs[w.Rank] = rigs[w.Rank].try(t, settings...)
	})
	for rank, other := range rigs[1:] {
		if other.saved != r.saved || other.said != "" || len(other.records) != len(r.records) {
			t.Errorf("rank %d has written something", rank+1)
		}
	}
	return &rigs[0], errs
}

func trainTogether(t *testing.T, workers int, r rig, settings ...string) *rig {
	leader, errs := together(t, workers, r, settings...)
	if errs[0] != nil {
		t.Fatal(errs[0])
	}
	return leader
}

func TestWorkersGiveTheSameUpdates(t *testing.T) {
	// With 11 samples in batches of 5, shares are uneven, and often empty.
	for _, accumulate := range []int{1, 2} {
		r := rig{task: regression(true), data: newSamples(11), val: []Set{{Name: "val", Data: newSamples(2)}}}
		settings := []string{"train.batch=5", "train.sync_bn=true", "optim.name=sgd", "train.ema=0.5", fmt.Sprint("train.accumulate=", accumulate)}
		alone := trainTogether(t, 1, r, settings...)
		for _, workers := range []int{2, 3, 7} {
			shared := trainTogether(t, workers, r, settings...)
			for name, want := range alone.saved.Tensors {
				// A bias before a norm has no gradient but rounding, so sizes are measured against 1.
				golden.Close(t, name, append(shared.saved.Tensors[name].Values, 1), append(want.Values, 1), 1e-5)
			}
			for _, figure := range [][2]string{{"train", "loss"}, {"train", "epoch_loss_fit"}, {"train", "grad_norm"}, {"val", "loss_ema"}} {
				golden.Close(t, fmt.Sprint(figure), shared.column(figure[0], figure[1]), alone.column(figure[0], figure[1]), 1e-5)
			}
		}
	}
}

func TestUnsynchronisedStatisticsAreAveraged(t *testing.T) {
	r := rig{task: regression(true), data: newSamples(2)}
	mean := func(workers int) []float32 {
		return trainTogether(t, workers, r, "train.steps=1").saved.Tensors["body.norm.running_mean"].Values
	}
	golden.Close(t, "running mean", mean(3), mean(1), 1e-6)
}

func TestValidationCountsEachSampleOnce(t *testing.T) {
	r := rig{task: regression(true), data: newSamples(4), val: []Set{{Name: "few", Data: newSamples(2)}, {Name: "many", Data: newSamples(23)}}}
	before := func(workers int) []task.Record {
		return trainTogether(t, workers, r, "train.steps=1", "validate.before=true").records[:4]
	}
	for _, workers := range []int{2, 3} {
		if diff := cmp.Diff(before(1), before(workers)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWorkersStopAndSkipTogether(t *testing.T) {
	for bad := range 4 {
		r := rig{task: regression(true), data: newSamples(4)}
		r.data[bad].Fields["x"].Values[0] = float32(math.NaN())
		_, errs := together(t, 3, r, "train.sync_bn=true")
		for _, err := range errs {
			if want := fmt.Sprintf("input x, on sample%d.", bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		if got := trainTogether(t, 3, r, "train.batch=2", "train.non_finite=skip").outcome.Skipped; got != 3 {
			t.Errorf("skipped %d updates, want 3", got)
		}
	}

	r := rig{task: regression(false), data: newSamples(8), callbacks: []task.Callback{callback(func(e task.Event) error {
		if e.Step == 3 {
			return task.ErrStop
		}
		return nil
	})}}
	if got := trainTogether(t, 2, r).saved.State.Step; got != 3 {
		t.Errorf("a callback's stop came at step %d", got)
	}
}
