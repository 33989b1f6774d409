package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/stipple-ml/stipple/internal/checkpoint"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/internal/weights"
)

// initialise gives a fresh run the weights that it is to start from.
func (r *recipe) initialise(ctx context.Context, l *train.Learner, out *console.Console) error {
	if r.Train.FineTune != "" {
		return r.fineTune(l, out.Say)
	}
	spec := r.Model.Pretrained
	if spec == "" {
		return nil
	}
	source, err := fromLeader(l.World, func() (*checkpoint.File, error) {
		tensors, err := download(ctx, spec, out)
		if err != nil {
			return nil, fmt.Errorf("model.pretrained: %w", err)
		}
		return &checkpoint.File{Tensors: tensors}, nil
	})
	if err != nil {
		return err
	}
	fitted := weights.Fit(source.Tensors, l.Variables)
	if len(fitted.Fitting) == 0 || fitted.Partial && 2*len(fitted.Fitting) < len(source.Tensors) {
		return cluster.Everywhere(r.Errorf("model.pretrained", "is for another network than model.name describes: %s", fitted))
	}
	out.Say("pretrained weights from %s: %s", spec, fitted)
	return l.World.Agree(l.Restore(fitted.Fitting))
}

// fineTune starts from the weights of another model that fit, and says which do not.
func (r *recipe) fineTune(l *train.Learner, say func(string, ...any)) error {
	spec := r.Train.FineTune
	source, err := fromLeader(l.World, func() (*checkpoint.File, error) {
		tensors, yaml, err := readWeights(spec, say)
		if err != nil && !errors.Is(err, checkpoint.ErrForeign) {
			return nil, fmt.Errorf("train.fine_tune: %w", err)
		}
		return &checkpoint.File{Tensors: tensors, Config: yaml}, nil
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
