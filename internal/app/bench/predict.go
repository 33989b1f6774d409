package bench

import (
	"context"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train/predict"
)

// Predict times what an exported network does: from one random sample of data.crop
// to its outputs, which are not decoded.
func Predict(ctx context.Context, name string, overrides []string, profile bool) (*Measurement, error) {
	if err := platform.RequireSingleProcess(); err != nil {
		return nil, err
	}
	r, t, err := readWorkload(name, overrides)
	if err != nil {
		return nil, err
	}
	b, outputs, err := r.Trace(t, false)
	if err != nil {
		return nil, err
	}
	e, err := platform.Open(r.Config)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	if err := r.CheckPredictionMemory(b, outputs, e.Memory()); err != nil {
		return nil, err
	}
	for _, v := range b.Variables {
		if err := e.Set(v.Name, v.Initial(r.Seed)); err != nil {
			return nil, err
		}
	}

	sample := data.Sample{ID: "noise", Fields: map[string]data.Field{}}
	random := seed.Rand(r.Seed, "bench")
	for _, input := range t.Inputs {
		f := data.Field{Shape: append(r.SampleSpace(), *r.Data.Channels)}
		for range ir.Size(f.Shape) {
			f.Values = append(f.Values, random.Float32())
		}
		sample.Fields[input] = f
	}
	t.Decode = nil
	predictor := &predict.Predictor{Engine: e, Task: t, Config: r.Config}
	m, err := measure(ctx, r, e, profile, func(int) error {
		_, err := predictor.Untiled(sample)
		return err
	})
	if err != nil {
		return nil, err
	}
	m.Workload = name
	for _, n := range recipe.Nodes(outputs) {
		m.GFLOPPerStep += n.FLOPs() / 1e9
	}
	return m, nil
}
