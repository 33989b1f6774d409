package tasks

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// Scoring is what an evaluation adds to a task.
type Scoring struct {
	// Metrics are those that validation does not take the time for.
	Metrics []task.Metric
	// Protocol says how the metrics are defined.
	Protocol map[string]any
	// Needs lists metrics without any of which nothing was measured, and Remedy says what would give one.
	Needs  []string
	Remedy string
}

// Coverage names the metric for the fraction of known pixels at which a prediction has a value.
const Coverage = "coverage"

// Covering is that metric, as a mean over the samples that have a known pixel.
func Covering(count func(sample, prediction data.Sample) (covered, known int)) task.Metric {
	return task.Metric{
		Score: func(sample, prediction data.Sample) task.Totals {
			covered, known := count(sample, prediction)
			return task.Totals{Coverage: {float64(covered) / float64(max(known, 1)), float64(min(known, 1))}}
		},
		Figures: score.Means(Coverage),
	}
}
