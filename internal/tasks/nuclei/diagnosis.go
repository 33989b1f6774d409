package nuclei

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// nucleusPixels names the total of [true, predicted] pixels in nuclei.
const nucleusPixels = "pixels in nuclei"

func (s *setup) diagnosis() *train.Diagnosis {
	return &train.Diagnosis{Measure: s.countPixels, Judge: s.judge}
}

func (s *setup) countPixels(sample, prediction data.Sample) task.Totals {
	truth, trueTypes := s.cellTypes(sample)
	predicted, predictedTypes := s.cellTypes(prediction)
	totals := tasks.CountClasses(len(s.Data.Classes), trueTypes, predictedTypes)
	totals[nucleusPixels] = []float64{truth, predicted}
	return totals
}

// cellTypes counts the pixels in nuclei, and gives each pixel its cell's type, if there are types.
func (s *setup) cellTypes(sample data.Sample) (pixels float64, byPixel []float32) {
	m := instanceMap(sample)
	for _, id := range m.IDs {
		pixels += score.Indicator(id > 0)
	}
	if m.Types == nil {
		return pixels, nil
	}
	typeOf := s.scorer().TypesByID(m)
	byPixel = make([]float32, len(m.IDs))
	for i, id := range m.IDs {
		byPixel[i] = float32(typeOf[id])
	}
	return pixels, byPixel
}

func (s *setup) judge(t task.Totals) []train.Finding {
	if pixels := score.Sums(t, nucleusPixels, 2); pixels[0] > 0 && pixels[1] == 0 {
		return []train.Finding{{
			Symptom: "finds no nuclei",
			Remedy:  tasks.TrainLonger + ", or data.magnification=20x if they are small; stipple check shows the labels",
		}}
	}
	missed, _ := tasks.MissedClasses(s.Data.Classes, t)
	if missed != nil && missed[0] == s.Data.Classes[0] { // background is no type
		missed = missed[1:]
	}
	if len(missed) == 0 {
		return nil
	}
	return []train.Finding{{
		Symptom: "never predicts these types: " + fault.List(missed),
		Remedy:  tasks.TrainLonger + ", or for rare types a higher data.balance; stipple check shows each type's share",
	}}
}
