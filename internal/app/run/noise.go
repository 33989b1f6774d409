package run

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/task"
)

// noise is one batch of random samples.
type noise struct {
	*recipe
	model *task.Task
}

func (n noise) Len() int { return n.Train.Batch }

func (n noise) Sample(i int) (data.Sample, error) {
	s := data.Sample{ID: "noise", Fields: map[string]data.Field{}}
	r := seed.Rand(n.Seed, "bench", i)
	space := n.sampleSpace()
	for _, field := range n.kind.Schema.Fields {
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
	width, height := float32(space[len(space)-1]), float32(space[len(space)-2])
	focal := 0.58 * width // as in KITTI
	s.Fields["intrinsics"] = data.Field{
		Kind: data.Intrinsics, Shape: []int{4}, Values: []float32{focal, focal, width / 2, height / 2},
	}
	s.Fields["tissue"] = data.Field{Kind: data.Values, Shape: []int{1}, Values: []float32{0}}
	if n.model.Prepare != nil {
		s = n.model.Prepare(s)
	}
	return s, nil
}
