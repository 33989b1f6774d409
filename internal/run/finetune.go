package run

import (
	"errors"
	"fmt"

	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/train"
)

// fineTune starts from the weights of another model that fit, and says which do not.
func (r *recipe) fineTune(l *train.Learner, say func(string, ...any)) error {
	spec := r.Train.FineTune
	source, err := fromLeader(l.World, func() (*checkpoint.File, error) {
		weights, yaml, err := readWeights(spec, say)
		if err != nil && !errors.Is(err, checkpoint.ErrForeign) {
			return nil, fmt.Errorf("train.fine_tune: %w", err)
		}
		return &checkpoint.File{Tensors: weights, Config: yaml}, nil
	})
	if err != nil {
		return err
	}
	match := source.Tensors.Match(l.Variables)
	if len(match.Fitting) == 0 {
		return cluster.Everywhere(fault.Input("train.fine_tune: nothing in %s fits this model (%s)", spec, match))
	}
	say("fine-tuning from %s: %s", spec, match)
	if c, err := config.Parse(spec, source.Config); err == nil && source.Config != "" && c.Data.Normalize != r.Data.Normalize {
		say("warning: it was trained with data.normalize=%s", c.Data.Normalize)
	}
	return l.World.Agree(l.Restore(match.Fitting))
}
