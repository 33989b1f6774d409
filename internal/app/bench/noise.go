package bench

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/task"
)

// randomData is one batch of random samples.
type randomData struct {
	*recipe.Recipe
	model *task.Task
}

func (n randomData) Len() int { return n.Train.Batch }

func (n randomData) Sample(i int) (data.Sample, error) {
	s := data.Sample{ID: "noise", Fields: map[string]data.Field{}}
	r := seed.Rand(n.Seed, "bench", i)
	space := n.SampleSpace()
	for _, field := range n.Kind.Schema.Fields {
		if field.Kind == data.Weights || field.Kind == data.Labels && n.Data.Classes == nil {
			continue
		}
		channels, draw := *n.Data.Channels, r.Float64
		if n.Data.Normalize == "zscore" {
			draw = r.NormFloat64
		}
		switch field.Kind {
		case data.Labels, data.Instances:
			channels, draw = 1, func() float64 { return float64(r.IntN(max(len(n.Data.Classes), 2))) }
		case data.Disparity, data.Depth:
			channels, draw = 1, func() float64 { return 1 + 30*r.Float64() }
		case data.Flow:
			channels = 2
		}
		f := data.Field{Kind: field.Kind, Shape: append(slices.Clone(space), channels)}
		for range ir.Size(f.Shape) {
			f.Values = append(f.Values, float32(draw()))
		}
		s.Fields[field.Name] = f
	}
	if n.Hooks.OnBenchSample != nil {
		n.Hooks.OnBenchSample(s)
	}
	if n.model.Prepare != nil {
		s = n.model.Prepare(s)
	}
	return s, nil
}
