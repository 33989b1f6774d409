package bench

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/task"
)

func workloads() map[string]string {
	all := map[string]string{}
	for _, kind := range recipe.BuiltIn() {
		maps.Copy(all, kind.Workloads)
	}
	return all
}

// Workloads lists the names that [Train] and [Predict] take.
func Workloads() []string { return slices.Sorted(maps.Keys(workloads())) }

func readWorkload(name string, overrides []string) (*recipe.Recipe, *task.Task, error) {
	yaml, known := workloads()[name]
	if !known {
		return nil, nil, fault.Unknown("workload", name, Workloads())
	}
	r, err := recipe.New(config.Parse("the workload", yaml, overrides...))
	if err != nil {
		return nil, nil, err
	}
	if r.Train.Steps == nil || r.Data.Channels == nil || r.Data.Crop == nil {
		return nil, nil, fault.Input("a benchmark needs train.steps, data.channels and data.crop")
	}
	t, err := r.BuildTask()
	return r, t, cmp.Or(err, r.CheckOverrides())
}
