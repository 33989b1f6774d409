package segment

import (
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
)

func (s *setup) diagnosis() *train.Diagnosis {
	return tasks.ClassDiagnosis(labels, s.Data.Classes, "or for rare classes a higher augment.foreground or loss.class_weights")
}
