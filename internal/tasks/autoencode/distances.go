package autoencode

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/fid"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings choose the distances between the sets of images and of reconstructions.
type evalSettings struct {
	Features string `key:"features" oneof:"none inception dinov2"`
	Weights  string `key:"weights_file" path:"hf:"`
	Resize   string `key:"resize" oneof:"bilinear clean"`
	// Samples is how many of each side are taken, from the first. 0 is all.
	Samples int `key:"samples" min:"0"`
	// Start is the updates before which validation leaves them out.
	Start int `key:"start" min:"0"`
}

// OpenMetrics implements [tasks.Borrower].
func (s *setup) OpenMetrics(load tasks.Loader, e engine.Engine) error {
	if s.eval.Features == "none" {
		return nil
	}
	spec := cmp.Or(s.eval.Weights, map[string]string{"dinov2": "hf:facebook/dinov2-small"}[s.eval.Features])
	if spec == "" {
		return s.Errorf("eval.weights_file", "is not set: give pytorch-fid's pt_inception-2015-12-05-6726825d.pth, or set eval.features=none")
	}
	tensors, err := load(spec)
	if err != nil {
		return fmt.Errorf("eval.weights_file: %w", err)
	}
	open := map[string]func(engine.Engine, string, checkpoint.Tensors) (*fid.Network, error){"inception": fid.Open, "dinov2": fid.OpenDINOv2}[s.eval.Features]
	network, err := open(e, spec, tensors)
	s.features = func(image tensor.Tensor) ([]float32, error) {
		return network.Features(image, fid.Resize(s.eval.Resize))
	}
	return err
}

// distances keeps each image's features as a total of its own, since they do not add up.
// Only Inception's are called FID and KID.
func (s *setup) distances() task.Metric {
	sides, names := []string{"genuine features ", "made features "}, []string{"fid", "kid", "fid_samples"}
	if s.eval.Features != "inception" {
		names = []string{"fd_" + s.eval.Features, "kd_" + s.eval.Features, "fd_samples"}
	}
	return task.Metric{
		LowerIsBetter: true, Start: s.eval.Start,
		Score: func(sample, prediction data.Sample) task.Totals {
			totals, at := task.Totals{}, int(sample.Fields[place].Values[0])
			for i, from := range []data.Sample{sample, prediction} {
				if f, ok := from.Fields[images]; ok && (s.eval.Samples == 0 || at < s.eval.Samples) {
					key := fmt.Sprintf("%s%09d", sides[i], at)
					features, _ := s.features(clamped(f)) // an engine that fails does so again in the next step
					for _, v := range features {
						totals[key] = append(totals[key], float64(v))
					}
				}
			}
			return totals
		},
		Figures: func(t task.Totals) task.Figures {
			var sets [2][][]float32
			for _, key := range slices.Sorted(maps.Keys(t)) {
				if i := slices.IndexFunc(sides, func(side string) bool { return strings.HasPrefix(key, side) }); i >= 0 {
					features := make([]float32, len(t[key]))
					for k, v := range t[key] {
						features[k] = float32(v)
					}
					sets[i] = append(sets[i], features)
				}
			}
			figures, n := task.Figures{names[0]: math.NaN(), names[1]: math.NaN(), names[2]: math.NaN()}, min(len(sets[0]), len(sets[1]))
			if n > 1 {
				figures[names[2]] = float64(n)
			}
			for i, distance := range []func(a, b [][]float32) (float64, error){fid.Frechet, fid.Kernel} {
				if x, err := distance(sets[0], sets[1]); err == nil && n >= s.eval.Samples {
					figures[names[i]] = x
				}
			}
			return figures
		},
	}
}
