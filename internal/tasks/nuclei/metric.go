package nuclei

import (
	"cmp"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/nuclei/instances"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings are the keys of the eval section.
type evalSettings struct {
	// Radius is the pixels within which centroids pair up. 0 is 12 at 40×, and 6 at 20×.
	Radius float64 `key:"radius" min:"0"`
}

func (s *setup) scorer() instances.Scorer {
	usual := 12.0
	if s.data.Magnification == "20x" {
		usual = 6
	}
	return instances.Scorer{Types: s.Data.Classes, Radius: cmp.Or(s.eval.Radius, usual)}
}

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	return tasks.Scoring{Protocol: map[string]any{
		"types": s.Data.Classes, "radius": s.scorer().Radius,
		"magnification": s.data.Magnification, "watershed": s.predict.Watershed,
		"averaging": "bpq, mpq, dq and sq are means over the images that have a nucleus; _tissue is the mean of each tissue's mean; F1 is pooled",
	}}
}

// panopticQuality adds means within each tissue to the scorer's metrics.
func (s *setup) panopticQuality() task.Metric {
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
					totals[name+"_tissue/"+s.data.Tissues[int(own[0])]] = totals[name]
				}
				if guess := prediction.Fields[tissue].Values; guess != nil {
					totals["tissue_accuracy"] = []float64{score.Indicator(guess[0] == own[0]), 1}
				}
			}
			return totals
		},
		Figures: func(t task.Totals) task.Figures {
			metrics := scorer.Metrics(t)
			if s.data.Tissues == nil {
				return metrics
			}
			metrics["tissue_accuracy"] = score.Mean(t, "tissue_accuracy")
			for _, metric := range byTissue {
				var sum, count float64
				for _, name := range s.data.Tissues {
					key := metric + "_tissue/" + name
					metrics[key] = score.Mean(t, key)
					if tensor.Finite(metrics[key]) {
						sum += metrics[key]
						count++
					}
				}
				metrics[metric+"_tissue"] = sum / count
			}
			return metrics
		},
	}
}
