package depth

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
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
			"min_depth": s.eval.MinDepth, "max_depth": s.eval.MaxDepth, "crop": s.eval.Crop,
			"resize": s.eval.Resize, "size": s.Data.Size,
			"averaging": "per image, then over the images that have a valid pixel",
			"holes":     "a pixel with no prediction is left out",
			"modes":     "_pp is joined with the mirrored prediction; _gt is scaled by the ratio of medians",
		},
	}
}

func (s *setup) checkProtocol(e *dataset.Entry) error {
	if s.eval.Resize == topCenter && s.Data.Size != nil && !slices.Equal(s.Data.Size, e.Space) {
		return s.Errorf("eval.resize", "is top-center, which is for predictions of a crop, but the model sees all of %s, "+
			"resized to data.size: set eval.resize=resize", e.ID)
	}
	return nil
}

// crops are the parts of an image that are scored, as fractions of its sides. The NYU crops are stated
// for 480×640, and keep their proportions. The thousandths keep them from being rounded down a pixel.
var crops = map[string]struct{ top, bottom, left, right float64 }{
	"none":      {0, 1, 0, 1},
	"garg":      {0.40810811, 0.99189189, 0.03594771, 0.96405229},
	"eigen":     {0.3324324, 0.91351351, 0.03594771, 0.96405229},
	"eigen_nyu": {20.001 / 480, 459.001 / 480, 24.001 / 640, 615.001 / 640},
	"bts_nyu":   {45.001 / 480, 471.001 / 480, 41.001 / 640, 601.001 / 640},
}

// box is the part of an image that is scored.
func (e *evalSettings) box(height, width int) image.Rectangle {
	c := crops[e.Crop]
	h := float64(height)
	w := float64(width)
	return image.Rect(int(c.left*w), int(c.top*h), int(c.right*w), int(c.bottom*h))
}

// at gives a prediction's depth under a pixel of the truth: bilinear with aligned corners, or pasted at the bottom.
// It is +Inf where there is none, or where a hole would be blended in.
func (e *evalSettings) at(f data.Field, space []int, y, x int) float64 {
	height, width := f.Shape[0], f.Shape[1]
	if e.Resize == topCenter {
		y, x = y-space[0]+height, x-int(math.Floor(float64(space[1]-width)/2))
		if y < 0 || x < 0 || x >= width {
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
	rowAt := float64(y*(height-1)) / float64(max(space[0]-1, 1))
	columnAt := float64(x*(width-1)) / float64(max(space[1]-1, 1))
	return blend(rowAt, func(row int) float64 {
		return blend(columnAt, func(column int) float64 { return float64(f.Values[row*width+column]) })
	})
}

// valid lists the truths and predictions that count, and counts the truths that have no prediction.
func (e *evalSettings) valid(truth, predicted data.Field) (g, z []float64, holes int) {
	if truth.Values == nil || predicted.Values == nil {
		return nil, nil, 0
	}
	box := e.box(truth.Shape[0], truth.Shape[1])
	highest := cmp.Or(e.MaxDepth, math.Inf(1))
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
