package autoencode

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

func clamped(f data.Field) tensor.Tensor {
	t := tensor.Tensor{Shape: f.Shape, Values: make([]float32, len(f.Values))}
	for i, v := range f.Values {
		t.Values[i] = min(max(v, 0), 1)
	}
	return t
}

func psnrAndSSIM() task.Metric {
	return task.Metric{
		Score: func(s, prediction data.Sample) task.Totals {
			totals := task.Totals{}
			for name, suffix := range map[string]string{images: "", single: "_single"} {
				if generated, ok := prediction.Fields[name]; ok && s.Fields[images].Values != nil {
					a, b := clamped(s.Fields[images]), clamped(generated)
					totals["psnr"+suffix], totals["ssim"+suffix] = []float64{psnr(a, b), 1}, ssim(a, b)
				}
			}
			return totals
		},
		Figures: score.Means("psnr", "ssim", "psnr_single", "ssim_single"),
	}
}

// psnr is at most 100 dB, so that it is finite for equal images.
func psnr(a, b tensor.Tensor) float64 {
	squares := 0.0
	for i, v := range a.Values {
		squares += float64(v-b.Values[i]) * float64(v-b.Values[i])
	}
	return -10 * math.Log10(max(squares/float64(len(a.Values)), 1e-10))
}

// ssim is that of Wang et al. (2004), over the windows that lie within the image.
// It gives a sum and a count, which is 0 if there is none.
func ssim(a, b tensor.Tensor) []float64 {
	const margin, c1, c2 = 5, 1e-4, 9e-4
	window := tensor.Gaussian(1.5)
	window.Radius = margin + 0.5
	local := func(x, y tensor.Tensor) []float32 {
		t := tensor.Tensor{Shape: a.Shape, Values: slices.Clone(x.Values)}
		for i, v := range y.Values {
			t.Values[i] *= v
		}
		return tensor.Filter(tensor.Filter(t, 0, t.Shape[0], window), 1, t.Shape[1], window).Values
	}
	meanA := local(a, tensor.Tensor{})
	meanB := local(b, tensor.Tensor{})
	aa := local(a, a)
	bb := local(b, b)
	ab := local(a, b)
	sum, n := 0.0, 0.0
	for i, at := range tensor.Positions(a.Shape) {
		if min(at[0], at[1], a.Shape[0]-1-at[0], a.Shape[1]-1-at[1]) >= margin {
			x, y := float64(meanA[i]), float64(meanB[i])
			covariance, variances := float64(ab[i])-x*y, float64(aa[i]+bb[i])-x*x-y*y
			sum += (2*x*y + c1) * (2*covariance + c2) / ((x*x + y*y + c1) * (variances + c2))
			n++
		}
	}
	return []float64{sum / max(n, 1), min(n, 1)}
}
