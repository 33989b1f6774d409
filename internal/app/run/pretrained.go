package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/weights"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/train"
)

// initialise gives a fresh run the weights that it is to start from.
func (r *recipe) initialise(ctx context.Context, l *train.Learner, out *console.Console) error {
	if borrower, ok := r.setup.(tasks.Borrower); ok {
		tensors, err := borrower.LossWeights(sharedLoader(ctx, l.World, out), l.Variables)
		err = l.World.SyncError(cmp.Or(err, l.Restore(tensors)))
		if err != nil {
			return err
		}
	}
	if r.Train.FineTune != "" {
		return r.fineTune(l, out.Logf)
	}
	spec := r.Model.Pretrained
	if spec == "" {
		return nil
	}
	tensors, err := sharedLoader(ctx, l.World, out)(spec)
	if err != nil {
		return fmt.Errorf("model.pretrained: %w", err)
	}
	fitted := weights.Match(tensors, l.Variables)
	if len(fitted.Matched) == 0 || fitted.Partial && 2*len(fitted.Matched) < len(tensors) {
		advice := ""
		if _, isResNet := tensors["layer1.0.conv1.weight"]; isResNet && slices.Contains(r.Model.Names(), "resnet_unet") {
			advice = ". It looks like a ResNet: set model.name=resnet_unet, and model.encoder to its depth"
		}
		return cluster.OnAllRanks(r.Errorf("model.pretrained", "is for another network than model.name describes: %s%s", fitted, advice))
	}
	out.Logf("pretrained weights from %s: %s", spec, fitted)
	return l.World.SyncError(l.Restore(fitted.Matched))
}

// sharedLoader has the leader read for all.
func sharedLoader(ctx context.Context, w cluster.World, out *console.Console) tasks.Loader {
	return func(spec string) (checkpoint.Tensors, error) {
		file, err := fromLeader(w, func() (*checkpoint.File, error) {
			tensors, err := download(ctx, spec, out)
			return &checkpoint.File{Tensors: tensors}, err
		})
		if err != nil {
			return nil, err
		}
		return file.Tensors, nil
	}
}

// openMetrics readies any networks that a task's metrics use.
func (r *recipe) openMetrics(ctx context.Context, w cluster.World, e engine.Engine, out *console.Console) error {
	if borrower, ok := r.setup.(tasks.Borrower); ok {
		return w.SyncError(borrower.OpenMetrics(sharedLoader(ctx, w, out), e))
	}
	return nil
}
