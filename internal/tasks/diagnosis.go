package tasks

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// TrainLonger is the first remedy for any model that has learnt nothing.
const TrainLonger = "more train.steps, another optim.lr"

const truePixels, predictedPixels = "true pixels by class", "predicted pixels by class"

// CountClasses gives the totals of [MissedClasses], from two maps of class numbers. Ignored pixels count in neither.
func CountClasses(classes int, truth, predicted []float32) task.Totals {
	wanted, found := make([]float64, classes), make([]float64, classes)
	valid := func(class float32) bool { return class >= 0 && int(class) < classes }
	for i := range min(len(truth), len(predicted)) {
		if valid(truth[i]) && valid(predicted[i]) {
			wanted[int(truth[i])]++
			found[int(predicted[i])]++
		}
	}
	return task.Totals{truePixels: wanted, predictedPixels: found}
}

// MissedClasses names the classes that the truth has and the predictions lack. It also reports
// whether that is so because only background is predicted.
func MissedClasses(classes []string, t task.Totals) (missed []string, onlyBackground bool) {
	wanted, found := score.Sums(t, truePixels, len(classes)), score.Sums(t, predictedPixels, len(classes))
	for class, name := range classes {
		if wanted[class] > 0 && found[class] == 0 {
			missed = append(missed, name)
		}
	}
	return missed, missed != nil && slices.Max(append(found[1:], 0)) == 0
}

// ClassDiagnosis is for a field of labels. forRare is the task's remedy for rare classes.
func ClassDiagnosis(field string, classes []string, forRare string) *train.Diagnosis {
	return &train.Diagnosis{
		Measure: func(s, prediction data.Sample) task.Totals {
			truth, predicted := s.Fields[field].Values, prediction.Fields[field].Values
			if len(truth) != len(predicted) { // a program's task may predict anything
				return nil
			}
			return CountClasses(len(classes), truth, predicted)
		},
		Judge: func(t task.Totals) []train.Finding {
			remedy := TrainLonger + ", " + forRare + "; stipple check shows the labels and each class's share"
			switch missed, onlyBackground := MissedClasses(classes, t); {
			case onlyBackground:
				return []train.Finding{{Symptom: "finds nothing: it predicts only background", Remedy: remedy}}
			case missed != nil:
				return []train.Finding{{Symptom: "never predicts these classes: " + fault.List(missed), Remedy: remedy}}
			}
			return nil
		},
	}
}

// A Spread gathers the variance of some values.
type Spread struct{ n, sum, squares float64 }

// Add takes one more.
func (s *Spread) Add(x float64) { s.n, s.sum, s.squares = s.n+1, s.sum+x, s.squares+x*x }

// Squares is the sum of their squared distances from their mean. What rounding could explain is 0.
func (s Spread) Squares() float64 {
	if squares := s.squares - s.sum*s.sum/max(s.n, 1); squares > 1e-9*s.squares {
		return squares
	}
	return 0
}

// NoBetter reports whether an error is within 2% of a baseline's, or above it.
func NoBetter(err, baseline float64) bool { return baseline > 0 && err >= 0.98*baseline }
