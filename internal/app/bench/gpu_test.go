package bench

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/fakecuda"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A watcher is asked once after each step whether to stop, and takes that as its cue.
type watcher struct {
	context.Context
	afterStep func()
}

func (w watcher) Err() error {
	w.afterStep()
	return nil
}

// lastStep counts what a workload's last update, and the wait for it, ask of the stand-in.
// Its numbers are not real, so it cannot pass the self-check.
func lastStep(t *testing.T, workload string, settings ...string) map[string]int {
	totals, counts := map[string]int{}, map[string]int{}
	ctx := watcher{context.Background(), func() {
		for _, name := range []string{"launches", "graph launches", "uploads", "waits", "allocations"} {
			now := fakecuda.Add(name, 0)
			counts[name], totals[name] = now-totals[name], now
		}
	}}
	if _, err := Train(ctx, workload, append(settings, "device=cuda", "gpu.check=false", "precision=bf16", "train.steps=1"), false); err != nil {
		t.Fatal(err)
	}
	return counts
}

func TestLaunchesOnTheStandIn(t *testing.T) {
	if !fakecuda.Enter(t) {
		return
	}
	// The reference for recurrent samples one offset at a time, so its count would mean nothing.
	var eager map[string]int
	compared := slices.DeleteFunc(Workloads(), func(name string) bool { return name == "recurrent" })
	Check(json.Unmarshal(Python(t, "torch", "oracles.count_launches", compared...), &eager))
	networks := Repository("internal/nets/imported/testdata/")
	for _, workload := range append(Workloads(), networks+"/unet.pt2", networks+"/tokens.pt2") {
		launched, replayed := lastStep(t, workload, "gpu.graphs=false"), lastStep(t, workload)
		t.Logf("%s: %d launches, and eager PyTorch %d", workload, launched["launches"], eager[workload])
		tooMany := slices.Contains(compared, workload) && 10*launched["launches"] > 6*eager[workload]
		if launched["launches"] == 0 || tooMany || launched["waits"] > 1 || launched["allocations"] > 0 {
			t.Errorf("%s without graphs: %v", workload, launched)
		}
		// One graph and one upload are for the forward and backward passes, and the others for the optimiser.
		if replayed["graph launches"] != 2 || replayed["uploads"] != 2 || replayed["waits"] > 1 || replayed["launches"]+replayed["allocations"] > 0 {
			t.Errorf("%s with graphs: %v", workload, replayed)
		}
	}
}
