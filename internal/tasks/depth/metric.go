package depth

import (
	"cmp"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// errors gives the total of one image: a value for each of the errors and the threshold accuracies, and then a count of 1.
func (e *evalSettings) errors(truths, predictions []float64, scale float64) []float64 {
	highest := cmp.Or(e.MaxDepth, math.Inf(1))
	var absRel, sqrRel, squares, logSquares, logs, a1, a2, a3 float64
	for i, wanted := range truths {
		found := min(max(predictions[i]*scale, e.MinDepth), highest)
		d, logRatio := found-wanted, math.Log(found/wanted)
		absRel += math.Abs(d) / wanted
		sqrRel += d * d / wanted
		squares += d * d
		logSquares += logRatio * logRatio
		logs += logRatio
		ratio := max(found/wanted, wanted/found)
		a1 += score.Indicator(ratio < 1.25)
		a2 += score.Indicator(ratio < 1.25*1.25)
		a3 += score.Indicator(ratio < 1.25*1.25*1.25)
	}
	n := float64(len(truths))
	silog := 100 * math.Sqrt(max(logSquares/n-(logs/n)*(logs/n), 0))
	return []float64{absRel / n, sqrRel / n, math.Sqrt(squares / n), math.Sqrt(logSquares / n), silog, a1 / n, a2 / n, a3 / n, 1}
}

var (
	errorNames     = []string{"abs_rel", "sqr_rel", "rmse", "rmse_log", "silog"}
	thresholdNames = []string{"a1", "a2", "a3"}
	modes          = []string{"", "_gt", "_pp", "_pp_gt", "_ssi"}
)

// median is the lower of two middle values.
func median(values []float64) float64 {
	values = slices.Clone(values)
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// aligned applies the predictions' [alignment].
func aligned(truths, predictions []float64, inverse bool) []float64 {
	align, fitted := alignment(truths, predictions, inverse), make([]float64, len(truths))
	for i, z := range predictions {
		fitted[i] = align(z)
	}
	return fitted
}

// alignment fits a scale and a shift to the predictions by least squares, among depths or among their inverses.
// The result stays within the range of the truth, since a shift could take it past infinity.
func alignment(truths, predictions []float64, inverse bool) func(z float64) float64 {
	space := func(z float64) float64 {
		if inverse {
			return 1 / z
		}
		return z
	}
	var sumX, sumY, sumXX, sumXY float64
	for i, z := range truths {
		x, y := space(predictions[i]), space(z)
		sumX, sumY, sumXX, sumXY = sumX+x, sumY+y, sumXX+x*x, sumXY+x*y
	}
	n, scale := float64(len(truths)), 0.0
	if variance := sumXX - sumX*sumX/n; variance > 1e-12*sumXX {
		scale = (sumXY - sumX*sumY/n) / variance
	}
	near, far := space(slices.Min(truths)), space(slices.Max(truths))
	return func(z float64) float64 {
		return space(min(max(scale*(space(z)-sumX/n)+sumY/n, min(near, far)), max(near, far)))
	}
}

// score gives the totals of one image. A model that learns up to a scale and a shift is also scored with those fitted.
func (s *setup) score(sample, prediction data.Sample) task.Totals {
	totals := s.eval.score(sample, prediction)
	if loss := s.loss.Supervised; loss.Name == "ssi" {
		if truths, predictions, _ := s.eval.valid(sample.Fields[depth], prediction.Fields[depth]); truths != nil {
			totals["depth_ssi"] = s.eval.errors(truths, aligned(truths, predictions, loss.Inverse), 1)
		}
	}
	return totals
}

func (e *evalSettings) score(s, prediction data.Sample) task.Totals {
	totals := task.Totals{"empty": {1}}
	for name, mode := range map[string]string{depth: "", postProcessed: "_pp"} {
		truths, predictions, _ := e.valid(s.Fields[depth], prediction.Fields[name])
		if truths != nil {
			totals["empty"][0] = 0
			totals["depth"+mode] = e.errors(truths, predictions, 1)
			totals["depth"+mode+"_gt"] = e.errors(truths, predictions, median(truths)/median(predictions))
		}
	}
	return totals
}

// metrics are two, because errors improve downwards and accuracies upwards. The first measures for both.
func (s *setup) metrics() []task.Metric {
	count := len(errorNames) + len(thresholdNames) // its place in a total
	metrics := func(t task.Totals, first int, names []string) task.Figures {
		results := task.Figures{}
		for _, mode := range modes {
			if mode == "_ssi" && s.loss.Supervised.Name != "ssi" {
				continue
			}
			sums := score.Sums(t, "depth"+mode, count+1)
			for i, name := range names {
				results[name+mode] = sums[first+i] / sums[count]
			}
		}
		return results
	}
	return []task.Metric{
		{Score: s.score, LowerIsBetter: true, Figures: func(t task.Totals) task.Figures {
			results := metrics(t, 0, errorNames)
			results["empty"] = score.Sums(t, "empty", 1)[0]
			return results
		}},
		{Figures: func(t task.Totals) task.Figures { return metrics(t, len(errorNames), thresholdNames) }},
	}
}
