package depth

import (
	"math"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// baselines names the total of the squared scale-invariant log error of [the prediction, any constant].
const baselines = "baselines"

func (s *setup) diagnosis() *train.Diagnosis {
	return &train.Diagnosis{Measure: s.measureBaselines, Judge: s.judge}
}

func (s *setup) measureBaselines(sample, prediction data.Sample) task.Totals {
	truths, predictions, _ := s.eval.valid(sample.Fields[depth], prediction.Fields[depth])
	var model, constant tasks.Spread
	for i, truth := range truths {
		model.Add(math.Log(predictions[i] / truth))
		constant.Add(math.Log(truth))
	}
	return task.Totals{baselines: {model.Squares(), constant.Squares()}}
}

func (s *setup) judge(t task.Totals) []train.Finding {
	if sums := score.Sums(t, baselines, 2); !tasks.NoBetter(sums[0], sums[1]) {
		return nil
	}
	remedy := tasks.TrainLonger + "; check data.scale"
	if s.fromVideo() {
		remedy = tasks.TrainLonger + "; check the intrinsics, and that the camera moves between frames (see data.stride)"
	}
	return []train.Finding{{Symptom: "is no better than predicting one depth for each image", Remedy: remedy}}
}
