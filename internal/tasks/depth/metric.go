package depth

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tensor"
	"github.com/stipple-ml/stipple/task"
)

// evalSettings are the protocol.
type evalSettings struct {
	MinDepth    float64 `key:"min_depth" min:"0"`
	MaxDepth    float64 `key:"max_depth" min:"0"` // 0 is no bound
	Crop        string  `key:"crop" oneof:"none garg eigen eigen_nyu bts_nyu"`
	Resize      string  `key:"resize" oneof:"resize top-center"`
	PostProcess bool    `key:"post_process"`
}

const topCenter = "top-center"

// Scoring implements [tasks.Setup].
func (s *setup) Scoring() tasks.Scoring {
	return tasks.Scoring{
		Metrics: []task.Metric{tasks.Covering(s.eval.covered)},
		Needs:   []string{"abs_rel", "loss_reprojection"},
		Remedy:  "the samples need true depths in a folder depth, within eval.crop and from eval.min_depth to eval.max_depth, and predictions there",
		Protocol: map[string]any{
			"min_depth": s.eval.MinDepth, "max_depth": s.eval.MaxDepth, "crop": s.eval.Crop, "resize": s.eval.Resize, "size": s.Data.Size,
			"averaging": "per image, then over the images that have a valid pixel",
			"holes":     "a pixel with no prediction is left out",
			"modes":     "_pp is joined with the mirrored prediction; _gt is scaled by the ratio of medians",
		},
	}
}

// Vet implements [tasks.Vetter].
func (s *setup) Vet(e *dataset.Entry) error {
	if s.eval.Resize == topCenter && s.Data.Size != nil && !slices.Equal(s.Data.Size, e.Space) {
		return s.Errorf("eval.resize", "is top-center, which is for predictions of a crop, but the model sees all of %s, resized to data.size: set eval.resize=resize", e.ID)
	}
	return nil
}

// box is the part of an image that is scored. The NYU crops are stated for 480×640, and keep their proportions.
func (e *evalSettings) box(height, width int) image.Rectangle {
	shares := map[string][4]float64{
		"none": {0, 1, 0, 1}, "garg": {0.40810811, 0.99189189, 0.03594771, 0.96405229}, "eigen": {0.3324324, 0.91351351, 0.03594771, 0.96405229},
		"eigen_nyu": {20.001 / 480, 459.001 / 480, 24.001 / 640, 615.001 / 640}, "bts_nyu": {45.001 / 480, 471.001 / 480, 41.001 / 640, 601.001 / 640},
	}[e.Crop]
	return image.Rect(int(shares[2]*float64(width)), int(shares[0]*float64(height)), int(shares[3]*float64(width)), int(shares[1]*float64(height)))
}

// at gives a prediction's depth under a pixel of the truth: bilinear with aligned corners, or pasted at the bottom.
// It is +Inf where there is none, or where a hole would be blended in.
func (e *evalSettings) at(f data.Field, space []int, y, x int) float64 {
	height, width := f.Shape[0], f.Shape[1]
	if e.Resize == topCenter {
		if y, x = y-space[0]+height, x-int(math.Floor(float64(space[1]-width)/2)); y < 0 || x < 0 || x >= width {
			return math.Inf(1)
		}
		return float64(f.Values[y*width+x])
	}
	blend := func(position float64, value func(int) float64) float64 {
		low, share := math.Modf(position)
		if share == 0 {
			return value(int(low))
		}
		return value(int(low))*(1-share) + value(int(low)+1)*share
	}
	return blend(float64(y*(height-1))/float64(max(space[0]-1, 1)), func(row int) float64 {
		return blend(float64(x*(width-1))/float64(max(space[1]-1, 1)), func(column int) float64 { return float64(f.Values[row*width+column]) })
	})
}

// valid lists the truths and predictions that count, and counts the truths that have no prediction.
func (e *evalSettings) valid(truth, predicted data.Field) (g, z []float64, holes int) {
	if truth.Values == nil || predicted.Values == nil {
		return nil, nil, 0
	}
	box, highest := e.box(truth.Shape[0], truth.Shape[1]), cmp.Or(e.MaxDepth, math.Inf(1))
	for y := box.Min.Y; y < box.Max.Y; y++ {
		for x := box.Min.X; x < box.Max.X; x++ {
			if wanted := float64(truth.Values[y*truth.Shape[1]+x]); wanted > e.MinDepth && wanted < highest {
				if found := e.at(predicted, truth.Shape, y, x); found > 0 && tensor.Finite(found) {
					g, z = append(g, wanted), append(z, found)
				} else {
					holes++
				}
			}
		}
	}
	return g, z, holes
}

func (e *evalSettings) covered(s, prediction data.Sample) (covered, known int) {
	g, _, holes := e.valid(s.Fields[depth], prediction.Fields[depth])
	return len(g), len(g) + holes
}

var (
	names = []string{"abs_rel", "sqr_rel", "rmse", "rmse_log", "silog", "a1", "a2", "a3"}
	modes = []string{"", "_gt", "_pp", "_pp_gt"}
)

const errorCount = 5 // of the names; the rest are better when higher

// measure gives a value for each of the names, and then a count of 1.
func (e *evalSettings) measure(g, z []float64, scale float64) []float64 {
	m, highest := make([]float64, len(names)+1), cmp.Or(e.MaxDepth, math.Inf(1))
	for i, wanted := range g {
		found := min(max(z[i]*scale, e.MinDepth), highest)
		d, ratio, logRatio := found-wanted, max(found/wanted, wanted/found), math.Log(found/wanted)
		m[0], m[1], m[2], m[3], m[4] = m[0]+math.Abs(d)/wanted, m[1]+d*d/wanted, m[2]+d*d, m[3]+logRatio*logRatio, m[4]+logRatio
		for k, limit := errorCount, 1.25; k < len(names); k, limit = k+1, limit*1.25 {
			if ratio < limit {
				m[k]++
			}
		}
	}
	for i := range m {
		m[i] /= float64(len(g))
	}
	m[2], m[3], m[4], m[len(names)] = math.Sqrt(m[2]), math.Sqrt(m[3]), 100*math.Sqrt(max(m[3]-m[4]*m[4], 0)), 1
	return m
}

// median is the lower of two middle values.
func median(values []float64) float64 {
	values = slices.Clone(values)
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

func (e *evalSettings) score(s, prediction data.Sample) task.Totals {
	totals := task.Totals{"empty": {1}}
	for i, name := range []string{depth, processed} {
		if g, z, _ := e.valid(s.Fields[depth], prediction.Fields[name]); g != nil {
			totals["empty"][0], totals["depth"+modes[2*i]], totals["depth"+modes[2*i+1]] = 0, e.measure(g, z, 1), e.measure(g, z, median(g)/median(z))
		}
	}
	return totals
}

// metrics are two, because errors improve downwards and shares upwards. The first measures for both.
func (s *setup) metrics() []task.Metric {
	figures := func(t task.Totals, from, to int) task.Figures {
		results := task.Figures{}
		for _, mode := range modes {
			sums := append(slices.Clone(t["depth"+mode]), make([]float64, len(names)+1)...)
			for i := from; i < to; i++ {
				results[names[i]+mode] = sums[i] / sums[len(names)]
			}
		}
		return results
	}
	return []task.Metric{
		{Score: s.eval.score, LowerIsBetter: true, Figures: func(t task.Totals) task.Figures {
			results := figures(t, 0, errorCount)
			results["empty"] = append(slices.Clone(t["empty"]), 0)[0]
			return results
		}},
		{
			Score:   func(_, _ data.Sample) task.Totals { return nil },
			Figures: func(t task.Totals) task.Figures { return figures(t, errorCount, len(names)) },
		},
	}
}

// postProcess averages inverse depths. Near each side it takes the prediction that does not have its disocclusions there.
func postProcess(plain, mirrored data.Sample) data.Sample {
	f := plain.Fields[depth]
	joined, width := data.Field{Kind: f.Kind, Shape: f.Shape, Values: make([]float32, len(f.Values))}, f.Shape[1]
	ramp := func(x int) float32 { return 1 - min(max(20*(float32(x)/float32(max(width-1, 1))-0.05), 0), 1) }
	for i, z := range f.Values {
		p, q, left, right := 1/z, 1/mirrored.Fields[depth].Values[i], ramp(i%width), ramp(width-1-i%width)
		joined.Values[i] = 1 / (left*q + right*p + (1-left-right)*(p+q)/2)
	}
	plain.Fields[processed] = joined
	return plain
}
