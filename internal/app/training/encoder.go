package training

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/app/ready"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/hub"
	"github.com/stipple-ml/stipple/internal/format/weights"
	"github.com/stipple-ml/stipple/internal/nets/encoders"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// planWeights chooses pretrained weights where they help, pins their revision, and takes the encoder from their repository.
func (j *job) planWeights(ctx context.Context) error {
	spec := cmp.Or(j.Model.Weights(), j.plannedWeights())
	planned := j.Model.Pretrained == ""
	if spec == "" || j.Train.FineTune != "" {
		return nil
	}
	if ready.Is(spec) {
		j.Refine("model.pretrained", spec)
		if file, err := ready.Read(spec); err == nil && !j.NamesNetwork() {
			j.adoptPlannedNetwork(spec, file)
		}
		return nil
	}
	// Only an encoder that is yet to be described needs an answer here. Loading the weights reports the rest.
	describes := j.Model.Name() == tasks.EncoderDecoder || j.Hooks.PlannedWeights != nil && !j.NamesNetwork()
	needed := describes && !planned && !j.Given("model.encoder.family")
	repository, err := j.openRepository(ctx, spec, needed)
	switch {
	case err != nil && (needed || ctx.Err() != nil):
		return fmt.Errorf("model.pretrained: %w", err)
	case planned && (err != nil || repository.Config == nil):
		j.sets.Note("training from scratch, which is less accurate here, since %s is not in the cache and cannot be downloaded "+
			"(model.pretrained=none does not try)", spec)
		return nil //nolint:nilerr // the run goes on without them
	case err != nil:
		return nil //nolint:nilerr // loading the weights reports it
	case planned || strings.HasPrefix(spec, hub.Scheme):
		j.Refine("model.pretrained", repository.Spec)
	}
	if repository.Download > 0 {
		j.download = fmt.Sprintf("%s is a download of %d MB, under the licence %s", spec, (repository.Download+1<<19)>>20,
			cmp.Or(repository.Licence, "that its page states"))
		if planned {
			j.download += " (model.pretrained=none trains from scratch)"
		}
	}
	switch {
	case describes && repository.Config != nil:
		return j.adoptEncoder(repository)
	case !j.NamesNetwork():
		if file, err := checkpoint.Read(spec); err == nil {
			j.adoptPlannedNetwork(spec, file)
		}
	}
	return nil
}

// adoptPlannedNetwork takes the network of weights that are one of Stipple's own models, if a plan could have chosen it.
func (j *job) adoptPlannedNetwork(path string, file *checkpoint.File) {
	source, err := recipe.New(config.Parse(path, file.Config))
	if err == nil && source.Task == j.Task && (j.OffersModel(source.Model.Name()) || source.Model.Name() == j.Model.Name()) {
		j.Suggest("model.name", source.Model.Name())
		j.SuggestSection("model", reflect.ValueOf(source.Model.Settings()).Elem().Interface())
		j.Suggest("data.normalize", source.Data.Normalize)
	}
}

// plannedWeights are those to start from where the config names none.
func (j *job) plannedWeights() string {
	switch {
	case j.Model.Pretrained != "" || j.Preset == "quick":
	case j.Hooks.ReadyModel != nil && !j.ChoosesNetwork():
		return j.Hooks.ReadyModel()
	case j.Hooks.PlannedWeights == nil:
	case j.Model.Name() == tasks.EncoderDecoder:
		if !slices.ContainsFunc([]string{"model.encoder.family", "model.encoder.widths", "model.encoder.depths"}, j.Given) {
			if spec := j.Hooks.PlannedWeights(j.sets.Train.Entries); spec != "" && !ready.Is(spec) { // which is a whole network
				return spec
			}
			return tasks.DINOv2Small
		}
	case !j.ChoosesNetwork():
		return j.Hooks.PlannedWeights(j.sets.Train.Entries)
	}
	return ""
}

// openRepository has rank 0 ask for all.
func (j *job) openRepository(ctx context.Context, spec string, patient bool) (repository weights.Source, err error) {
	if j.World.IsRankZero() {
		repository, err = weights.Open(ctx, spec, patient)
	}
	return cluster.AllGather(j.World, repository)[0], j.World.SyncError(err)
}

// adoptEncoder suggests the network that a repository's config describes.
func (j *job) adoptEncoder(repository weights.Source) error {
	spec, err := encoders.Describe(repository.Config, repository.Preprocessor)
	switch {
	case err != nil && j.Given("model.encoder.family"):
		return nil
	case err != nil:
		return j.Errorf("model.pretrained", "is not a built-in encoder, since %v: export its features with stipple.save, "+
			"and set model.file and model.head", err)
	case j.Model.Name() == "resnet" && spec.Family == "resnet" && slices.Equal(spec.Depths, encoders.ResNets["resnet18"].Depths):
		return nil // it is the encoder of the task's own network
	}
	// The weights expect values from 0 to 1, of which 12 bits in a file of 16, or a scan, would fill only a little.
	if !slices.ContainsFunc(j.sets.Train.Entries, func(e *dataset.Entry) bool { return len(e.Images) == 0 || !e.Images[0].EightBit }) {
		j.Suggest("data.normalize", "unit")
	}
	if j.Data.Normalize == "zscore" {
		spec.Mean, spec.Std = nil, nil
	}
	j.Suggest("model.name", tasks.EncoderDecoder)
	j.SuggestSection("model.encoder", spec)
	return j.Conflict()
}
