package autoencode

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/pass"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

func (s *setup) metrics() []task.Metric {
	metrics := []task.Metric{likeness(), s.usage(), players()}
	if s.eval.Features != "none" {
		metrics = append(metrics, s.distances())
	}
	return metrics
}

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	remedy := "name the predictions as the images are, or compare the folders as sets with eval.features=dinov2"
	if s.eval.Features != "none" {
		remedy = "each folder needs two images or more, and at least eval.samples"
	}
	return tasks.Scoring{Needs: []string{"psnr", "fid", "fd_dinov2"}, Remedy: remedy, Protocol: map[string]any{
		"hypotheses": s.model.Hypotheses, "features": s.eval.Features, "resize": s.eval.Resize,
		"psnr": "mean over images, after clamping to [0, 1]; with hypotheses the best of them, and _single one random mask",
		"ssim": "mean over images and channels, with an 11×11 Gaussian window of deviation 1.5",
	}}
}

// means turns totals of a sum and a count into figures.
func means(names ...string) func(task.Totals) task.Figures {
	return func(t task.Totals) task.Figures {
		figures := task.Figures{}
		for _, name := range names {
			sums := append(slices.Clone(t[name]), 0, 0)
			figures[name] = sums[0] / sums[1]
		}
		return figures
	}
}

func clamped(f data.Field) tensor.Tensor {
	t := tensor.Tensor{Shape: f.Shape, Values: make([]float32, len(f.Values))}
	for i, v := range f.Values {
		t.Values[i] = min(max(v, 0), 1)
	}
	return t
}

func likeness() task.Metric {
	return task.Metric{
		Score: func(s, prediction data.Sample) task.Totals {
			totals := task.Totals{}
			for name, suffix := range map[string]string{images: "", single: "_single"} {
				if made, ok := prediction.Fields[name]; ok && s.Fields[images].Values != nil {
					a, b := clamped(s.Fields[images]), clamped(made)
					totals["psnr"+suffix], totals["ssim"+suffix] = []float64{psnr(a, b), 1}, ssim(a, b)
				}
			}
			return totals
		},
		Figures: means("psnr", "ssim", "psnr_single", "ssim_single"),
	}
}

// psnr is at most 100 dB, so that equal images have a figure.
func psnr(a, b tensor.Tensor) float64 {
	squares := 0.0
	for i, v := range a.Values {
		squares += float64(v-b.Values[i]) * float64(v-b.Values[i])
	}
	return -10 * math.Log10(max(squares/float64(len(a.Values)), 1e-10))
}

// ssim is that of Wang et al. (2004), over the windows that lie within the image. It gives a sum and a count, which is 0 if there is none.
func ssim(a, b tensor.Tensor) []float64 {
	const margin, c1, c2 = 5, 1e-4, 9e-4
	window := tensor.Gaussian(1.5)
	window.Reach = margin + 0.5
	local := func(x, y tensor.Tensor) []float32 {
		t := tensor.Tensor{Shape: a.Shape, Values: slices.Clone(x.Values)}
		for i, v := range y.Values {
			t.Values[i] *= v
		}
		return tensor.Filter(tensor.Filter(t, 0, t.Shape[0], window), 1, t.Shape[1], window).Values
	}
	meanA, meanB, aa, bb, ab := local(a, tensor.Tensor{}), local(b, tensor.Tensor{}), local(a, a), local(b, b), local(a, b)
	sum, n := 0.0, 0.0
	for i, at := range tensor.Positions(a.Shape) {
		if min(at[0], at[1], a.Shape[0]-1-at[0], a.Shape[1]-1-at[1]) >= margin {
			x, y := float64(meanA[i]), float64(meanB[i])
			sum, n = sum+(2*x*y+c1)*(2*(float64(ab[i])-x*y)+c2)/((x*x+y*y+c1)*(float64(aa[i]+bb[i])-x*x-y*y+c2)), n+1
		}
	}
	return []float64{sum / max(n, 1), min(n, 1)}
}

// usage counts how often each code of the first codebook is chosen.
func (s *setup) usage() task.Metric {
	const name = "code counts"
	return task.Metric{
		Score: func(_, prediction data.Sample) task.Totals {
			f, counts := prediction.Fields[codes], make([]float64, s.model.Codes)
			for i := 0; i < len(f.Values); i += f.Channels() {
				counts[int(f.Values[i])]++
			}
			return task.Totals{name: counts}
		},
		Tally: func(p task.Pass) task.Nodes {
			return task.Nodes{name: graph.Bincount(graph.Slice(p.Outputs[codes], -1, 0, 1), s.model.Codes)}
		},
		Figures: func(t task.Totals) task.Figures {
			used, nats := 0.0, 0.0
			for _, share := range picture.Shares(t[name]) {
				if share > 0 {
					used, nats = used+1, nats-share*math.Log(share)
				}
			}
			if used == 0 {
				used, nats = math.NaN(), math.NaN()
			}
			return task.Figures{"codes_used": used / float64(s.model.Codes), "perplexity": math.Exp(nats)}
		},
	}
}

// players follows the contest in training.
func players() task.Metric {
	names := []string{genuineLogits, fakeLogits, balance}
	return task.Metric{
		Score: func(_, _ data.Sample) task.Totals { return nil },
		Tally: func(p task.Pass) task.Nodes {
			totals, samples := task.Nodes{}, p.Batch[images].Scalar(float64(p.Batch[images].Dim(0)))
			for _, name := range names {
				if x := p.Outputs[name]; x.Present() {
					totals[name] = pass.Vector(graph.Mul(graph.Mean(x), samples), samples)
				}
			}
			return totals
		},
		Figures: means(names...),
	}
}
