// Package evaluate scores a model on a data set, one sample at a time, for
// validation and for stipple eval.
package evaluate

import (
	"context"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/internal/score"
	"github.com/stipple-ml/stipple/task"
)

// A Variant is one way to predict. Its suffix marks its figures.
type Variant struct {
	Suffix    string
	Predictor *predict.Predictor
	Flip      bool
}

// A Result is one sample's outcome.
type Result struct {
	Index       int
	Sample      data.Sample
	Predictions []data.Sample // by variant
	Figures     task.Figures
}

// Totals has one entry for each variant.
type Totals []task.Totals

// Run scores every sample, shows each to visit, and returns the sums.
func Run(ctx context.Context, variants []Variant, set data.Dataset, now config.Clock, visit func(Result) error) (Totals, error) {
	sums := make(Totals, len(variants))
	for v := range sums {
		sums[v] = task.Totals{}
	}
	for i := range set.Len() {
		s, err := set.Sample(i)
		if err != nil {
			return nil, err
		}
		r, own := Result{Index: i, Sample: s}, make(Totals, len(variants))
		for v, variant := range variants {
			prediction, totals, err := variant.score(ctx, s, now)
			if err != nil {
				return nil, err
			}
			r.Predictions, own[v] = append(r.Predictions, prediction), totals
			sums[v].Add(totals)
		}
		r.Figures = own.Figures(variants)
		if err := visit(r); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

func (v Variant) score(ctx context.Context, s data.Sample, now config.Clock) (prediction data.Sample, totals task.Totals, err error) {
	outputs, err := v.Predictor.Outputs(ctx, s, v.Flip)
	if err != nil {
		return prediction, nil, err
	}
	if totals, err = v.Predictor.Losses(s, outputs, now); err != nil {
		return prediction, nil, err
	}
	prediction = v.Predictor.Decode(outputs)
	for _, m := range v.Predictor.Task.Metrics {
		totals.Add(m.Score(s, prediction))
	}
	return prediction, totals, nil
}

// Figures gives every variant's figures.
func (t Totals) Figures(variants []Variant) task.Figures {
	figures := task.Figures{}
	for i, v := range variants {
		for name, value := range score.Figures(v.Predictor.Task.Metrics, t[i]) {
			figures[score.Variant(name, v.Suffix)] = value
		}
	}
	return figures
}
