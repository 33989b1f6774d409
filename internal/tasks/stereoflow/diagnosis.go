package stereoflow

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// baselines names the total of [error, error of predicting zero, spread of the prediction, spread of the truth].
const baselines = "baselines"

func (s *setup) diagnosis() *train.Diagnosis {
	return &train.Diagnosis{Measure: s.measureBaselines, Judge: s.judge}
}

func (s *setup) measureBaselines(sample, prediction data.Sample) task.Totals {
	truth, predicted := sample.Fields[s.target].Values, prediction.Fields[s.target].Values
	sums := make([]float64, 4)
	var found, wanted [2]tasks.Spread // by axis
	for i := 0; i < min(len(truth), len(predicted)); i += s.axes {
		if e, known := compare(predicted[i:i+s.axes], truth[i:i+s.axes]); known && tensor.Finite(predicted[i:i+s.axes]...) {
			sums[0], sums[1] = sums[0]+e.length, sums[1]+e.magnitude
			for axis := range s.axes {
				found[axis].Add(float64(predicted[i+axis]))
				wanted[axis].Add(float64(truth[i+axis]))
			}
		}
	}
	sums[2], sums[3] = found[0].Squares()+found[1].Squares(), wanted[0].Squares()+wanted[1].Squares()
	return task.Totals{baselines: sums}
}

func (s *setup) judge(t task.Totals) []train.Finding {
	const flat = 0.01 // of the truth's variance
	remedy := tasks.TrainLonger + ", or more data.synthetic; check data.scale, and that " + s.first + " and " + s.second + " are not swapped"
	switch sums := score.Sums(t, baselines, 4); {
	case tasks.NoBetter(sums[0], sums[1]):
		return []train.Finding{{Symptom: "is no better than predicting a " + s.target + " of zero", Remedy: remedy}}
	case sums[2] < flat*sums[3]:
		return []train.Finding{{Symptom: "predicts nearly the same " + s.target + " all over each image", Remedy: remedy}}
	}
	return nil
}
