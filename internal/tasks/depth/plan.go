package depth

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/nets/encoders"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train/score"
)

// chooseLosses learns from video where that is asked for, or where there is no depth, and else from depth.
func (s *setup) chooseLosses(entries []*dataset.Entry) {
	if s.lossesChosen || s.Final {
		return
	}
	s.lossesChosen = true
	s.Suggest("loss.supervised.weight", score.Indicator(dataset.AnyHas(entries, depth)))
	s.Suggest("loss.reprojection.weight", score.Indicator(s.loss.Supervised.Weight == 0))
}

// Plan implements [tasks.Setup]. Images shrink to about the area of KITTI's usual 192×640, or half that for few.
func (s *setup) Plan(sets *dataset.Sets) {
	const few, stride = 500, 32
	space := survey.MedianSpace(&s.Data, sets.Entries())
	area := 192.0 * 640
	if len(sets.Train.Entries) < few {
		area = 192 * 256
	}
	shrink := min(math.Sqrt(area/tensor.Volume(space)), 1)
	size := []int{}
	for _, side := range space[len(space)-2:] {
		size = append(size, max(int(math.Round(float64(side)*shrink/stride)), 2)*stride)
	}
	s.Suggest("data.size", size)
	s.Suggest("data.crop", s.Data.Size)
	s.Suggest("train.steps", tasks.ByPreset(s.Config, 1, 1, tasks.BestIsLonger)*max(20*len(sets.Train.Entries)/s.Train.Batch, 1500))
	s.planMetric(sets)
	if encoder := tasks.EncoderOf(s.Config); encoder != nil {
		s.planOnEncoder(encoder, space, len(sets.Train.Entries))
	}
	if s.Preset != "quick" && !s.fromVideo() && !s.Given("loss.supervised.name") && areRelative(sets.Train.Entries) {
		s.Suggest("loss.supervised.name", "si")
		sets.Note("every depth map reaches 255, so each is taken to have a scale of its own, and the model gives relative depths: " +
			"if they share one unit, set loss.supervised.name=silog")
	}
	if s.pose != nil {
		s.pose.Plan(s.Config, 2)
	}
}

// areRelative recognises depth maps that were each stretched to fill 8 bits.
func areRelative(entries []*dataset.Entry) bool {
	const enough = 4
	return len(entries) >= enough && !slices.ContainsFunc(entries, func(e *dataset.Entry) bool { return math.Round(e.MaxTarget*e.Divisor) != 255 })
}

func (s *setup) planOnEncoder(encoder encoders.Encoder, space []int, samples int) {
	tasks.PlanFineTuning(s.Config, encoder)
	area := tasks.ByPreset(s.Config, 224.0*308, 252*336, 336*448)
	if s.HasGPU {
		area = 476 * 644
		s.Suggest("train.batch", 8)
	}
	shrink := min(math.Sqrt(area/tensor.Volume(space)), 1)
	size := []int{int(math.Round(float64(space[len(space)-2]) * shrink)), int(math.Round(float64(space[len(space)-1]) * shrink))}
	size = tasks.FitPatches([]int{max(size[0], 64), max(size[1], 64)}, encoder)
	s.Suggest("data.size", size)
	s.Suggest("data.crop", s.Data.Size)
	s.Suggest("augment.scale", 0.25)
	s.Suggest("train.steps", max(tasks.ByPreset(s.Config, 5, 10, 40)*samples/s.Train.Batch, tasks.ByPreset(s.Config, 100, 400, 1200)))
}

func (s *setup) plannedWeights(entries []*dataset.Entry) string {
	if !s.fromVideo() && tasks.InColour(s.Config, entries) {
		return tasks.DINOv2Small
	}
	return ""
}

// planMetric finds something to pick the best weights by, if validation has no depths. Where
// no frames can be compared either, the loss is smoothness alone, which favours a flat picture.
func (s *setup) planMetric(sets *dataset.Sets) {
	if len(sets.Val) == 0 || dataset.AnyHas(sets.Entries()[len(sets.Train.Entries):], depth) {
		return
	}
	s.Suggest("validate.metric", "loss")
	for _, set := range sets.Val {
		if len(set.Entries) > 0 && !slices.ContainsFunc(set.Entries, func(e *dataset.Entry) bool { return e.Untrainable == "" }) {
			s.Suggest("validate.metric", "last")
			sets.Note("the samples in %s cannot pick the best weights, since %s", set.Name, set.Entries[0].Untrainable)
		}
	}
}
