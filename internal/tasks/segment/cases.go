package segment

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/surface"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings are the keys of the eval section.
type evalSettings struct {
	Tolerance float64 `key:"tolerance" min:"0"`
}

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	return tasks.Scoring{Metrics: []task.Metric{byCase(s.Data.Classes, s.eval.Tolerance)}, Protocol: map[string]any{
		"classes":      s.Data.Classes,
		"ignore":       s.Data.Ignore,
		"tolerance":    s.eval.Tolerance,
		"dice":         "pixels pooled over all samples; mean over classes from 1 that occur in the truth or the prediction",
		"miou":         "pixels pooled over all samples; mean over all classes that occur in the truth or the prediction",
		"dice_case":    "mean over samples of the mean over classes from 1 that occur in the sample's truth or prediction",
		"hd95":         "averaged as dice_case; in millimetres for scans, else pixels; the grid's diagonal for a class that only one side has",
		"surface_dice": "averaged as dice_case; the share of both boundaries within the tolerance of the other",
	}}
}

// byCase averages figures over samples. Each has totals of [classes, sum and count], whose class 0 is the mean of the others.
func byCase(classes []string, tolerance float64) task.Metric {
	names, pooled := []string{"dice_case", "hd95", "surface_dice"}, overlap(classes)
	return task.Metric{
		Score: func(s, prediction data.Sample) task.Totals {
			truth, spacing := s.Fields[labels], s.Spacing
			if spacing == nil {
				spacing = slices.Repeat([]float64{1}, len(truth.Space()))
			}
			overlaps, totals := pooled.Figures(pooled.Score(s, prediction)), task.Totals{}
			boundaries := surface.Compare(truth.Values, prediction.Fields[labels].Values, truth.Space(), spacing, len(classes), tolerance)
			for i, name := range names {
				sums := make([]float64, 2*len(classes))
				for class := 1; class < len(classes); class++ {
					if x := []float64{overlaps["dice/"+classes[class]], boundaries[class].HD95, boundaries[class].Dice}[i]; tensor.Finite(x) {
						sums[2*class], sums[2*class+1], sums[0], sums[1] = x, 1, sums[0]+x, sums[1]+1
					}
				}
				sums[0], sums[1] = sums[0]/max(sums[1], 1), min(sums[1], 1)
				totals[name] = sums
			}
			return totals
		},
		Figures: func(t task.Totals) task.Figures {
			figures := task.Figures{}
			for _, name := range names {
				sums := append(slices.Clone(t[name]), make([]float64, 2*len(classes))...)
				figures[name] = sums[0] / sums[1]
				for class := 1; class < len(classes); class++ {
					figures[name+"/"+classes[class]] = sums[2*class] / sums[2*class+1]
				}
			}
			return figures
		},
	}
}
