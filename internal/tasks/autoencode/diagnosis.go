package autoencode

import (
	"fmt"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// chosenCodes names the total of how often each code is chosen.
const chosenCodes = "chosen codes"

func (s *setup) diagnosis() *train.Diagnosis {
	return &train.Diagnosis{
		Measure: func(sample, prediction data.Sample) task.Totals {
			return task.Totals{chosenCodes: s.codebookUsage().Score(sample, prediction)[codeCounts]}
		},
		Judge: s.judge,
	}
}

// judge looks for codebook collapse. Few vectors can only use few codes.
func (s *setup) judge(t task.Totals) []train.Finding {
	const leastShare = 0.02
	var used, vectors float64
	for _, n := range t[chosenCodes] {
		used, vectors = used+score.Indicator(n > 0), vectors+n
	}
	if possible := min(vectors, float64(s.model.Codes)); used >= min(max(leastShare*possible, 2), possible) {
		return nil
	}
	return []train.Finding{{
		Symptom: fmt.Sprintf("uses only %.0f of its %d codes: the codebook has collapsed", used, s.model.Codes),
		Remedy:  tasks.TrainLonger + ", a higher model.restart, or a smaller model.code_width",
	}}
}
