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

// tryDistributed runs a copy of the harness on each rank, and returns rank 0's with each rank's error.
func tryDistributed(t *testing.T, ranks int, r harness, settings ...string) (*harness, []error) {
	harnesses, errs := slices.Repeat([]harness{r}, ranks), make([]error, ranks)
	cluster.InProcess(ranks, func(w cluster.World) {
		harnesses[w.Rank].world = w
		errs[w.Rank] = harnesses[w.Rank].try(t, settings...)
	})
	for rank, other := range harnesses[1:] {
		if other.saved != r.saved || other.logged != "" || len(other.records) != len(r.records) {
			t.Errorf("rank %d has written something", rank+1)
		}
	}
	return &harnesses[0], errs
}

func trainDistributed(t *testing.T, ranks int, r harness, settings ...string) *harness {
	rankZero, errs := tryDistributed(t, ranks, r, settings...)
	if errs[0] != nil {
		t.Fatal(errs[0])
	}
	return rankZero
}

func TestRanksGiveTheSameUpdates(t *testing.T) {
	// With 11 samples in batches of 5, shards are uneven, and often empty.
	for _, accumulate := range []int{1, 2} {
		r := harness{task: regression(true), data: newSamples(11), val: []Set{{Name: "val", Data: newSamples(2)}}}
		settings := []string{"train.batch=5", "train.sync_bn=true", "optim.name=sgd", "train.ema=0.5", fmt.Sprint("train.accumulate=", accumulate)}
		single := trainDistributed(t, 1, r, settings...)
		for _, ranks := range []int{2, 3, 7} {
			distributed := trainDistributed(t, ranks, r, settings...)
			for name, want := range single.saved.Tensors {
				// A bias before a norm has no gradient but rounding, so sizes are measured against 1.
				golden.Close(t, name, append(distributed.saved.Tensors[name].Values, 1), append(want.Values, 1), 1e-5)
			}
			for _, metric := range [][2]string{{"train", "loss"}, {"train", "epoch_loss_fit"}, {"train", "grad_norm"}, {"val", "loss_ema"}} {
				golden.Close(t, fmt.Sprint(metric), distributed.column(metric[0], metric[1]), single.column(metric[0], metric[1]), 1e-5)
			}
		}
	}
}

func TestUnsynchronisedStatisticsAreAveraged(t *testing.T) {
	r := harness{task: regression(true), data: newSamples(2)}
	mean := func(ranks int) []float32 {
		return trainDistributed(t, ranks, r, "train.steps=1").saved.Tensors["body.norm.running_mean"].Values
	}
	golden.Close(t, "running mean", mean(3), mean(1), 1e-6)
}

func TestValidationCountsEachSampleOnce(t *testing.T) {
	r := harness{task: regression(true), data: newSamples(4), val: []Set{{Name: "few", Data: newSamples(2)}, {Name: "many", Data: newSamples(23)}}}
	before := func(ranks int) []task.Record {
		return trainDistributed(t, ranks, r, "train.steps=1", "validate.before=true").records[:4]
	}
	for _, ranks := range []int{2, 3} {
		if diff := cmp.Diff(before(1), before(ranks)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestRanksStopAndSkipTogether(t *testing.T) {
	for bad := range 4 {
		r := harness{task: regression(true), data: newSamples(4)}
		r.data[bad].Fields["x"].Values[0] = float32(math.NaN())
		_, errs := tryDistributed(t, 3, r, "train.sync_bn=true")
		for _, err := range errs {
			if want := fmt.Sprintf("input x, on sample%d.", bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		if got := trainDistributed(t, 3, r, "train.batch=2", "train.non_finite=skip").outcome.Skipped; got != 3 {
			t.Errorf("skipped %d updates, want 3", got)
		}
	}

	r := harness{task: regression(false), data: newSamples(8), callbacks: []task.Callback{callback(func(e task.Event) error {
		if e.Step == 3 {
			return task.ErrStop
		}
		return nil
	})}}
	if got := trainDistributed(t, 2, r).saved.State.Step; got != 3 {
		t.Errorf("a callback's stop came at step %d", got)
	}
}
