package bench

import (
	"cmp"
	"slices"
	"time"

	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine/native"
)

// A Profile says where the engine's time went, the slowest first.
type Profile struct {
	Operations []Timing `json:"operations"`
	Layers     []Timing `json:"layers"` // each operation of each layer
}

// A Timing is a mean over the steps of a benchmark.
type Timing struct {
	Operation string  `json:"operation"`
	Layer     string  `json:"layer,omitempty"`
	Ms        float64 `json:"ms"`
	Share     float64 `json:"share"`
	GFLOP     float64 `json:"gflop"`
	GB        float64 `json:"gb"`
}

// startProfile starts one if it is wanted, and is otherwise nil.
func startProfile(p *platform.Platform, wanted bool) (native.Profile, error) {
	e, isNative := p.Engine.(*native.Engine)
	switch {
	case !wanted:
		return nil, nil
	case !isNative:
		return nil, fault.Input("--profile times the steps of the native engine: set engine=native")
	}
	return e.Profile(), nil
}

func newProfile(costs native.Profile, steps int) *Profile {
	if costs == nil {
		return nil
	}
	byOperation := native.Profile{}
	total := time.Duration(1)
	for part, cost := range costs {
		byOperation.Add(native.Part{Operation: part.Operation}, cost)
		total += cost.Time
	}
	list := func(costs native.Profile) (timings []Timing) {
		for _, c := range costs {
			n := float64(steps)
			timings = append(timings, Timing{
				Operation: c.Operation, Layer: c.Layer,
				Ms: c.Time.Seconds() * 1000 / n, Share: float64(c.Time) / float64(total),
				GFLOP: c.FLOPs / 1e9 / n, GB: c.Bytes / 1e9 / n,
			})
		}
		slices.SortFunc(timings, func(a, b Timing) int { return cmp.Compare(b.Ms, a.Ms) })
		return timings
	}
	return &Profile{list(byOperation), list(costs)}
}
