package custom

import (
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
)

// diagnosis looks at the first target that is labels, if the task predicts a field of that name.
func (s *setup) diagnosis() *train.Diagnosis {
	targets := s.own.Targets()
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		if targets[name] == data.Labels && s.Data.Classes != nil && s.own.Task().Decode != nil {
			return tasks.ClassDiagnosis(name, s.Data.Classes, "or a loss that weighs rare classes more")
		}
	}
	return nil
}
