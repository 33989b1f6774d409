package training

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train"
)

// fineTuning is what a job keeps for train.fine_tune.
type fineTuning struct {
	given  *config.Config   // as it was written, before any task claimed it
	source *checkpoint.File // the model to start from
}

// readRecipe loads what is to be trained. If it is to be fine-tuned, [job.adoptSourceSettings] must follow.
func (j *job) readRecipe() (err error) {
	source, overrides := j.options.Source, j.options.Overrides
	j.given, err = recipe.LoadSource(source, overrides)
	if err != nil {
		return err
	}
	if j.given.Train.FineTune != "" && !j.given.Given("model.name") { // the source model will say which model the keys are for
		overrides = append(slices.Clone(overrides), "model=null")
	}
	j.Recipe, err = recipe.New(recipe.LoadSource(source, overrides))
	return err
}

// adoptSourceSettings gives a fine-tuning run the source model's [config.FineTune] keys, where it has
// none of its own. A resumed run takes them from its newest checkpoint, since the source may be gone.
func (j *job) adoptSourceSettings(newest *checkpoint.File) (err error) {
	spec := j.Train.FineTune
	if spec == "" {
		return nil
	}
	if newest == nil {
		j.source, err = recipe.ReadOnRankZero(j.World, j.readSource)
		if err != nil {
			return err
		}
	}
	yaml := cmp.Or(newest, j.source).Config
	var settings []config.Setting
	if earlier, err := recipe.New(config.Parse(spec, yaml, "custom=null")); err != nil {
		j.console.Logf("warning: the settings of %s are not used: %v", spec, err)
	} else if yaml != "" {
		settings = j.adoptable(earlier)
	}
	j.Recipe, err = recipe.New(j.given.Adopt(spec, settings))
	if err := j.World.SyncError(err); err != nil {
		return err
	}
	if newest == nil && len(settings) > 0 {
		j.console.Logf("%s", settingLines("from "+spec+":", settings))
	}
	return checkSameRun(j.World, j.Config, "")
}

func (j *job) readSource() (*checkpoint.File, error) {
	tensors, yaml, err := recipe.ReadWeights(j.Train.FineTune, j.console.Logf)
	if err != nil && !errors.Is(err, checkpoint.ErrForeign) {
		return nil, fmt.Errorf("train.fine_tune: %w", err)
	}
	return &checkpoint.File{Tensors: tensors, Config: yaml}, nil
}

// adoptable lists the [config.FineTune] keys of another recipe that the job does not give, and that suit what it does.
func (j *job) adoptable(other *recipe.Recipe) []config.Setting {
	given := j.given.Given
	sameModel := j.Task == other.Task && (!given("model.name") || j.Model.Name() == other.Model.Name())
	return slices.DeleteFunc(other.Settings(), func(s config.Setting) bool {
		switch {
		case given(s.Key) || s.Key == "model.pretrained":
			return true
		case config.Within(s.Key, "model"):
			return !sameModel
		case config.Within(s.Key, "data.normalize", "data.window"):
			return given("data.normalize") || given("data.window")
		}
		return !other.Is(s.Key, config.FineTune)
	})
}

// fineTune starts from the weights of the source model that fit, and says which do not.
func (j *job) fineTune(l *train.Learner) error {
	spec, source := j.Train.FineTune, j.source
	j.source = nil // frees the weights
	match := source.Tensors.Match(l.Variables)
	if len(match.Matched) == 0 {
		return cluster.OnAllRanks(fault.Input("train.fine_tune: nothing in %s fits this model (%s)", spec, match))
	}
	j.console.Logf("fine-tuning from %s: %s", spec, match)
	var all, matched int
	for _, v := range l.Variables {
		all += ir.Size(v.Shape)
		matched += len(match.Matched[v.Name].Values)
	}
	if 2*matched < all {
		j.console.Logf("warning: only %d%% of the weights come from it: compare the model.* keys with stipple inspect %s", 100*matched/all, spec)
	}
	if c, err := config.Parse(spec, source.Config); err == nil && source.Config != "" && c.Data.Normalize != j.Data.Normalize {
		j.console.Logf("warning: it was trained with data.normalize=%s", c.Data.Normalize)
	}
	return l.World.SyncError(l.Restore(match.Matched))
}
