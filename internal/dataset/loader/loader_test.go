package loader

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// ramps are samples of 3×4 whose labels count their pixels.
type ramps int

func (n ramps) Len() int { return int(n) }

func (ramps) Sample(i int) (data.Sample, error) {
	values := []float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	return data.Sample{ID: fmt.Sprint(i), Fields: map[string]data.Field{
		"image":  {Kind: data.Image, Shape: []int{3, 4, 1}, Values: values},
		"labels": {Kind: data.Labels, Shape: []int{3, 4, 1}, Values: slices.Clone(values)},
	}}, nil
}

func randomCrop(s data.Sample, r *rand.Rand) data.Sample {
	return data.Crop(s, []int{r.IntN(2), r.IntN(2)}, []int{2, 3})
}

func newLoader(repeats []int, weights []float64, settings ...string) *Loader {
	c := testenv.Must(config.Parse("test", "{data: {crop: [2, 3]}, train: {batch: 4}}", settings...))
	return &Loader{
		Sampler: testenv.Must(NewSampler(c, repeats, weights)), Data: ramps(len(repeats)), Transform: randomCrop,
		Accumulate: c.Train.Accumulate, Prefetch: c.Data.Prefetch,
	}
}

func take(l *Loader, from Position, n int) (batches []*Batch) {
	next, stop := l.Stream(from)
	defer stop()
	for range n {
		batches = append(batches, testenv.Must(next()))
	}
	return batches
}

func counts(batches []*Batch) map[string]int {
	seen := map[string]int{}
	for _, b := range batches {
		for _, id := range b.IDs() {
			seen[id]++
		}
	}
	return seen
}

func TestAnEpochHasEachSampleWithItsRepeats(t *testing.T) {
	l := newLoader([]int{1, 5, 3}, []float64{1, 1, 1}, "train.accumulate=3")
	batches := take(l, Position{}, 3)
	if got := counts(batches); l.PerEpoch() != 3 || !maps.Equal(got, map[string]int{"0": 1, "1": 5, "2": 3}) {
		t.Errorf("%d updates with %v", l.PerEpoch(), got)
	}
	if last := batches[2]; len(batches[0].MicroBatches) != 3 || last.Size != 1 || len(last.MicroBatches) != 1 || last.Next != (Position{Epoch: 1}) {
		t.Errorf("the last batch is %+v", last)
	}
}

func TestEpochLimits(t *testing.T) {
	for setting, want := range map[string]int{"train.samples_per_epoch=6": 6, "train.samples_per_epoch=99": 9, "train.drop_last=true": 8} {
		l, total := newLoader([]int{9}, []float64{1}, setting), 0
		for _, b := range take(l, Position{}, l.PerEpoch()) {
			total += b.Size
		}
		if total != want {
			t.Errorf("%s gives %d samples an epoch, want %d", setting, total, want)
		}
	}
}

func TestWeightsSetTheShares(t *testing.T) {
	got := counts(take(newLoader([]int{1, 1, 2, 4}, []float64{0, 2, 3, 0}), Position{}, 1000))
	if len(got) != 2 || math.Abs(float64(got["1"])/4000-0.25) > 0.03 {
		t.Errorf("drew %v, want only samples 1 and 2, at one to three", got)
	}
}

func TestABatchDependsOnlyOnItsPosition(t *testing.T) {
	repeats, weights := []int{2, 2, 3, 3}, []float64{1, 1, 1, 1}
	unbroken := take(newLoader(repeats, weights, "data.prefetch=1"), Position{}, 9)
	for i, b := range unbroken[:8] {
		if diff := cmp.Diff(unbroken[i+1:], take(newLoader(repeats, weights, "data.prefetch=5"), b.Next, 8-i)); diff != "" {
			t.Fatal(diff)
		}
	}
	if slices.Equal(unbroken[0].IDs(), unbroken[3].IDs()) {
		t.Error("two epochs have the same order")
	}
}
