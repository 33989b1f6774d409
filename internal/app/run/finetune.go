package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/train"
)

// tunedKeys give a model's weights their shapes and their meaning.
var tunedKeys = []string{"model", "data.channels", "data.views", "data.normalize", "data.window", "data.spacing"}

// readOrigin has the leader read train.fine_tune for all.
func (r *recipe) readOrigin(w cluster.World, say func(string, ...any)) (*checkpoint.File, error) {
	return fromLeader(w, func() (*checkpoint.File, error) {
		tensors, yaml, err := readWeights(r.Train.FineTune, say)
		if err != nil && !errors.Is(err, checkpoint.ErrForeign) {
			return nil, fmt.Errorf("train.fine_tune: %w", err)
		}
		return &checkpoint.File{Tensors: tensors, Config: yaml}, nil
	})
}

// readRecipe loads what is to be trained. If it is to be fine-tuned, [recipe.tuned] must follow.
func readRecipe(source string, overrides []string) (*recipe, error) {
	c, err := loadSource(source, overrides)
	if err != nil || c.Train.FineTune == "" {
		return newRecipe(c, err)
	}
	if !c.Given("model.name") { // the origin will say which model the keys are for
		overrides = append(slices.Clone(overrides), "model=null")
	}
	r, err := newRecipe(loadSource(source, overrides))
	if err == nil {
		r.written = c
	}
	return r, err
}

// tuned completes the recipe of a run that has train.fine_tune: those of the tunedKeys that it does not give are
// its origin's. A run that has begun takes them from its newest checkpoint, since the origin may be gone.
func (r *recipe) tuned(w cluster.World, newest *checkpoint.File, say func(string, ...any)) (_ *recipe, err error) {
	spec, from := r.Train.FineTune, newest
	if spec == "" {
		return r, nil
	}
	if newest == nil {
		from, err = r.readOrigin(w, say)
		if err != nil {
			return nil, err
		}
	}
	var settings []config.Setting
	if earlier, err := newRecipe(config.Parse(spec, from.Config, "custom=null")); err != nil {
		say("warning: the settings of %s are not used: %v", spec, err)
	} else if from.Config != "" {
		settings = r.lacking(earlier)
	}
	next, err := newRecipe(r.written.Adopt(spec, settings))
	if err := w.SyncError(err); err != nil {
		return nil, err
	}
	if newest == nil {
		next.origin = from
		if len(settings) > 0 {
			say("%s", settingLines("from "+spec+":", settings))
		}
	}
	return next, checkSameRun(w, next.Config, "")
}

// lacking lists the tunedKeys of another recipe that r does not give, and that suit what it does.
func (r *recipe) lacking(other *recipe) []config.Setting {
	given := r.written.Given
	sameModel := r.Task == other.Task && (!given("model.name") || r.Model.Name() == other.Model.Name())
	return slices.DeleteFunc(other.Settings(), func(s config.Setting) bool {
		switch {
		case given(s.Key) || s.Key == "model.pretrained":
			return true
		case config.Within(s.Key, "model"):
			return !sameModel
		case config.Within(s.Key, "data.normalize", "data.window"):
			return given("data.normalize") || given("data.window")
		}
		return !config.Within(s.Key, tunedKeys...)
	})
}

// fineTune starts from the weights of the origin that fit, and says which do not.
func (r *recipe) fineTune(l *train.Learner, say func(string, ...any)) error {
	spec, source := r.Train.FineTune, r.origin
	r.origin = nil // frees the weights
	match := source.Tensors.Match(l.Variables)
	if len(match.Matched) == 0 {
		return cluster.OnAllRanks(fault.Input("train.fine_tune: nothing in %s fits this model (%s)", spec, match))
	}
	say("fine-tuning from %s: %s", spec, match)
	var all, fitting int
	for _, v := range l.Variables {
		all += ir.Size(v.Shape)
		fitting += len(match.Matched[v.Name].Values)
	}
	if 2*fitting < all {
		say("warning: only %d%% of the weights come from it: compare the model.* keys with stipple inspect %s", 100*fitting/all, spec)
	}
	if c, err := config.Parse(spec, source.Config); err == nil && source.Config != "" && c.Data.Normalize != r.Data.Normalize {
		say("warning: it was trained with data.normalize=%s", c.Data.Normalize)
	}
	return l.World.SyncError(l.Restore(match.Matched))
}
