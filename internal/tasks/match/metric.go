package match

import (
	"fmt"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings are the keys of the eval section.
type evalSettings struct {
	// Subpixels is the rule for a truth of twice the image's size: the error against its mean, or the least of the four errors.
	Subpixels string `key:"subpixels" oneof:"mean min"`
	// Weights is how doubt weighs overlapping windows.
	Weights string `key:"weights" oneof:"sigmoid exponential"`
}

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	return tasks.Scoring{
		Metrics: []task.Metric{tasks.Covering(s.covered)},
		Needs:   []string{s.best}, Remedy: "the files of " + s.target + " need some known pixel",
		Protocol: map[string]any{
			"averaging": "per image, then over the images that have a known pixel; figures named _pooled or by speed are over all known pixels",
			"bad":       "percentage of errors above that many pixels; d1 and fl also need 5% of the truth's length",
			"holes":     "a pixel with no prediction counts as 0",
			"subpixels": s.eval.Subpixels,
			"weights":   s.eval.Weights,
			"enlarge":   s.Predict.Enlarge,
		},
	}
}

func (s *setup) covered(sample, prediction data.Sample) (covered, known int) {
	truth, predicted := sample.Fields[s.target].Values, prediction.Fields[s.target].Values
	for i := 0; i < len(truth); i += s.axes {
		if tensor.Finite(truth[i]) {
			if known++; tensor.Finite(predicted[i]) {
				covered++
			}
		}
	}
	return covered, known
}

// A miss is one pixel's error, by length and summed over axes, and the length of its truth.
type miss struct{ length, l1, speed float64 }

// compare takes one or four truths for a pixel. It reports whether any is known. A hole in the prediction counts as 0.
func compare(predicted, truths []float32) (best miss, known bool) {
	if !tensor.Finite(predicted...) {
		predicted = make([]float32, len(predicted))
	}
	speeds, n := 0.0, 0.0
	best.length, best.l1 = math.Inf(1), math.Inf(1)
	for truth := range slices.Chunk(truths, len(predicted)) {
		if !tensor.Finite(truth...) {
			continue
		}
		var squares, l1, speed float64
		for c, v := range truth {
			d := float64(predicted[c]) - float64(v)
			squares, l1, speed = squares+d*d, l1+math.Abs(d), speed+float64(v)*float64(v)
		}
		best.length, best.l1, speeds, n = min(best.length, math.Sqrt(squares)), min(best.l1, l1), speeds+math.Sqrt(speed), n+1
	}
	best.speed = speeds / n
	return best, n > 0
}

// A figure is a mean of some function of misses.
type figure struct {
	name   string
	of     func(miss) float64
	speeds []float64 // the range that counts, for a figure that is only pooled
}

func percent(holds bool) float64 {
	if holds {
		return 100
	}
	return 0
}

func (p problem) figures() []figure {
	length := func(m miss) float64 { return m.length }
	outlier := func(m miss) float64 { return percent(m.length > 3 && m.length > 0.05*m.speed) }
	figures, limits := []figure{{"avgerr", length, nil}, {"rmse", func(m miss) float64 { return m.length * m.length }, nil}, {"d1", outlier, nil}}, []float64{0.5, 1, 2, 3}
	if p.axes == 2 {
		figures, limits = []figure{
			{"epe", length, nil}, {"l1err", func(m miss) float64 { return m.l1 }, nil}, {"fl", outlier, nil},
			{"epe_s0_10", length, []float64{0, 10}}, {"epe_s10_40", length, []float64{10, 40}}, {"epe_s40", length, []float64{40, math.Inf(1)}},
		}, []float64{0.5, 1, 3, 5}
	}
	for _, limit := range limits {
		figures = append(figures, figure{fmt.Sprint("bad", limit), func(m miss) float64 { return percent(m.length > limit) }, nil})
	}
	return figures
}

func (f figure) mean(sum, count float64) float64 {
	if f.name == "rmse" {
		return math.Sqrt(sum / count)
	}
	return sum / count
}

// errors has totals of [sum, pixels, sum of the images' means, images] for each figure.
func (s *setup) errors() task.Metric {
	figures := s.figures()
	return task.Metric{
		LowerIsBetter: true,
		Score: func(sample, prediction data.Sample) task.Totals {
			truth, predicted, sums := sample.Fields[s.target], prediction.Fields[s.target].Values, make([][4]float64, len(figures))
			if fine, ok := sample.Fields[dataset.Subpixels]; ok && s.eval.Subpixels == "min" {
				truth = fine
			}
			for pixel := range ir.Size(truth.Space()) {
				m, known := compare(predicted[pixel*s.axes:][:s.axes], truth.Values[pixel*truth.Channels():][:truth.Channels()])
				for i := 0; known && i < len(figures); i++ {
					if f := &figures[i]; f.speeds == nil || m.speed >= f.speeds[0] && m.speed < f.speeds[1] {
						sums[i][0], sums[i][1] = sums[i][0]+f.of(m), sums[i][1]+1
					}
				}
			}
			totals := task.Totals{}
			for i, f := range figures {
				if totals[f.name] = sums[i][:]; sums[i][1] > 0 {
					sums[i][2], sums[i][3] = f.mean(sums[i][0], sums[i][1]), 1
				}
			}
			return totals
		},
		Figures: func(t task.Totals) task.Figures {
			results := task.Figures{}
			for _, f := range figures {
				sums := append(slices.Clone(t[f.name]), 0, 0, 0, 0)
				if results[f.name] = f.mean(sums[0], sums[1]); f.speeds == nil {
					results[f.name], results[f.name+"_pooled"] = sums[2]/sums[3], results[f.name]
				}
			}
			return results
		},
	}
}

// empties counts the samples, or training crops, that have no known pixel.
func (s *setup) empties() task.Metric {
	const name = "empty"
	return task.Metric{
		LowerIsBetter: true,
		Score: func(sample, _ data.Sample) task.Totals {
			known := slices.ContainsFunc(sample.Fields[s.target].Values, func(v float32) bool { return tensor.Finite(v) })
			return task.Totals{name: {percent(!known) / 100}}
		},
		Tally: func(p task.Pass) task.Nodes {
			valid, _ := s.losses.known(p.Batch[s.target])
			return task.Nodes{name: graph.Sum(graph.Equal(graph.Sum(valid, 1, 2), valid.Scalar(0)))}
		},
		Figures: func(t task.Totals) task.Figures { return task.Figures{name: append(slices.Clone(t[name]), 0)[0]} },
	}
}
