package nuclei

import (
	"cmp"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/instances"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings are the keys of the eval section.
type evalSettings struct {
	// Radius is the pixels within which centroids pair up. 0 is 12 at 40×, and 6 at 20×.
	Radius float64 `key:"radius" min:"0"`
}

func (s *setup) scorer() instances.Scorer {
	return instances.Scorer{Types: s.Data.Classes, Radius: cmp.Or(s.eval.Radius, map[string]float64{"40x": 12, "20x": 6}[s.Data.Magnification])}
}

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	return tasks.Scoring{Protocol: map[string]any{
		"types": s.Data.Classes, "radius": s.scorer().Radius, "magnification": s.Data.Magnification, "watershed": s.Predict.Watershed,
		"averaging": "bpq, mpq, dq and sq are means over the images that have a nucleus; _tissue is the mean of each tissue's mean; F1 is pooled",
	}}
}

// quality adds means within each tissue to the scorer's figures.
func (s *setup) quality() task.Metric {
	scorer, byTissue := s.scorer(), []string{"bpq", "mpq"}
	return task.Metric{
		Score: func(sample, prediction data.Sample) task.Totals {
			truth, predicted := instanceMap(sample), instanceMap(prediction)
			for i, id := range sample.Fields[ids].Values {
				if id == data.Ignore {
					predicted.IDs[i] = 0
				}
			}
			scorer := scorer
			if truth.Types == nil || predicted.Types == nil {
				scorer.Types = nil
			}
			totals := scorer.Score(truth, predicted)
			if own := sample.Fields[tissue].Values; own != nil && own[0] >= 0 {
				for _, name := range byTissue {
					totals[name+"_tissue/"+s.Data.Tissues[int(own[0])]] = totals[name]
				}
				if guess := prediction.Fields[tissue].Values; guess != nil {
					totals["tissue_accuracy"] = []float64{map[bool]float64{true: 1}[guess[0] == own[0]], 1}
				}
			}
			return totals
		},
		Figures: func(t task.Totals) task.Figures {
			figures := scorer.Figures(t)
			ratio := func(name string) float64 {
				sums := append(slices.Clone(t[name]), 0, 0)
				figures[name] = sums[0] / sums[1]
				return figures[name]
			}
			for i := 0; s.Data.Tissues != nil && i < len(byTissue); i++ {
				sum, count := 0.0, 0.0
				for _, name := range s.Data.Tissues {
					if x := ratio(byTissue[i] + "_tissue/" + name); tensor.Finite(x) {
						sum, count = sum+x, count+1
					}
				}
				figures[byTissue[i]+"_tissue"] = sum / count
				ratio("tissue_accuracy")
			}
			return figures
		},
	}
}
