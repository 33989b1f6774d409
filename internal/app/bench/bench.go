// Package bench times training updates and predictions on random data.
package bench

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/sysmem"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// A Measurement is what stipple bench prints.
type Measurement struct {
	Workload      string  `json:"workload"`
	Engine        string  `json:"engine"`
	Precision     string  `json:"precision"`
	Steps         int     `json:"steps"`
	MsPerStep     float64 `json:"ms_per_step"`
	FirstStepMs   float64 `json:"first_step_ms"` // from the start of the process to the end of the first step
	GFLOPPerStep  float64 `json:"gflop_per_step"`
	PeakRSSMB     float64 `json:"peak_rss_mb"`
	RSSGrowthMB   float64 `json:"rss_growth_mb"` // of the peak, over the second half of the steps
	AllocsPerStep float64 `json:"allocs_per_step"`
	KBPerStep     float64 `json:"alloc_kb_per_step"`

	Profile *Profile `json:"profile,omitempty"`
}

// Train times whole updates on random data, through the learner that training uses.
// Only rank 0 gets a measurement.
func Train(ctx context.Context, name string, overrides []string, profile bool) (*Measurement, error) {
	return trainOn(ctx, name, overrides, profile, func(*platform.Platform) {})
}

// trainOn shows prepare the platform before anything is compiled.
func trainOn(ctx context.Context, name string, overrides []string, profile bool, prepare func(*platform.Platform)) (_ *Measurement, err error) {
	r, t, err := readWorkload(name, overrides)
	if err != nil {
		return nil, err
	}
	e, err := platform.OpenDistributed(r.Config, cluster.World{})
	if err != nil {
		return nil, err
	}
	defer func() { err = e.Exit(err) }()
	prepare(e)
	if err := e.World.SyncError(checkMemory(r, e, t)); err != nil {
		return nil, err
	}
	batch, err := randomBatch(r, e.World, t)
	if err != nil {
		return nil, err
	}
	learner, err := train.NewLearner(e.Engine, e.World, t, r.Config, batch.MicroBatches[0])
	if err != nil {
		return nil, err
	}

	var progress train.OptimState
	var update *train.Update
	m, err := measure(ctx, r, e, profile, func(step int) (err error) {
		now := config.Clock{Step: step, PerEpoch: 1, Length: warmUp + *r.Train.Steps}
		update, err = learner.Update(batch, now, &progress)
		if err == nil {
			err = e.Sync()
		}
		if err == nil && update.UpdateScale(&progress.Scale) {
			update.Revert(&progress)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	own, err := learner.FLOPs(update)
	for _, share := range cluster.AllGather(e.World, own) {
		m.GFLOPPerStep += share / 1e9
	}
	m.Workload = name
	if !e.World.IsRankZero() {
		return nil, err
	}
	return m, err
}

var processStart = time.Now()

// warmUp is the steps that come before those that are timed.
const warmUp = 3

// measure times train.steps calls of do.
func measure(ctx context.Context, r *recipe.Recipe, e *platform.Platform, profile bool, do func(step int) error) (*Measurement, error) {
	costs, err := startProfile(e, profile)
	if err != nil {
		return nil, err
	}
	steps := *r.Train.Steps
	var before, after runtime.MemStats
	var halfway int64
	var first time.Duration
	times := make([]time.Duration, 0, min(warmUp+steps, 1<<16))
	for step := range warmUp + steps {
		if step == warmUp {
			clear(costs)
			runtime.ReadMemStats(&before)
		}
		if step == warmUp+steps/2 {
			halfway = sysmem.PeakRSS()
		}
		began := time.Now()
		if err := cmp.Or(do(step), context.Cause(ctx)); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
		if step == 0 {
			first = time.Since(processStart)
		}
	}
	runtime.ReadMemStats(&after)
	times = times[warmUp:]
	slices.Sort(times)
	return &Measurement{
		Engine: e.String(), Precision: r.Precision, Steps: steps,
		MsPerStep:     (times[(steps-1)/2] + times[steps/2]).Seconds() * 1000 / 2,
		FirstStepMs:   first.Seconds() * 1000,
		PeakRSSMB:     float64(sysmem.PeakRSS()) / (1 << 20),
		RSSGrowthMB:   float64(sysmem.PeakRSS()-halfway) / (1 << 20),
		AllocsPerStep: float64(after.Mallocs-before.Mallocs) / float64(steps),
		KBPerStep:     float64(after.TotalAlloc-before.TotalAlloc) / 1024 / float64(steps),
		Profile:       newProfile(costs, steps),
	}, nil
}

// checkMemory looks at the model alone, and then with its losses, which takes a sample.
func checkMemory(r *recipe.Recipe, e *platform.Platform, t *task.Task) error {
	budget := recipe.Budget{Bytes: e.Memory(), Ranks: e.World.Size()}
	if err := cmp.Or(r.CheckBatchSize(e.World), r.CheckTrainingMemory(t, nil, budget)); err != nil {
		return err
	}
	sample, err := randomData{r, t}.Sample(0)
	if err != nil {
		return err
	}
	example, err := loader.Stack(sample)
	if err != nil {
		return err
	}
	return r.CheckTrainingMemory(t, example.Fields, budget)
}

func randomBatch(r *recipe.Recipe, w cluster.World, t *task.Task) (*loader.Batch, error) {
	n := r.Train.Batch
	sampler, err := loader.NewSampler(r.Config, slices.Repeat([]int{1}, n), slices.Repeat([]float64{1}, n))
	if err != nil {
		return nil, err
	}
	batches := &loader.Loader{Sampler: sampler, Data: randomData{r, t}, Accumulate: r.Train.Accumulate, World: w}
	next, stop := batches.Stream(loader.Position{})
	defer stop()
	return next()
}
