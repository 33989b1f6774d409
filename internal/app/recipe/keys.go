package recipe

import (
	"slices"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/internal/config"
)

// FromSettings gives the recipe of some key=value settings, with no file.
func FromSettings(settings ...string) (*Recipe, error) {
	return New(config.Parse("defaults", "", settings...))
}

// Keys gives the keys that can be set, each with its values if they are few. The task's own
// keys are those of a source, which may be "", with some settings.
func Keys(source string, settings []string, forModels bool) map[string][]string {
	r, err := New(LoadSource(source, settings))
	if err != nil {
		r, err = FromSettings(settings...)
	}
	if err != nil {
		r, _ = FromSettings() // the defaults are valid
	}
	keys := map[string][]string{"model.name": r.Model.Names(), "model.pretrained": nil}
	configs := []*config.Config{r.Config}
	if forModels { // the model's task is not known
		configs = defaultConfigs()
	}
	for _, c := range configs {
		for _, key := range c.Keys() {
			keys[key] = c.Choices(key)
			if forModels && !c.Is(key, config.Overridable) {
				delete(keys, key)
			}
		}
	}
	if forModels {
		delete(keys, "model.name")
		delete(keys, "model.pretrained")
	} else {
		keys["task"] = Tasks()
	}
	return keys
}

// defaultConfigs has one for each built-in task, with its keys claimed.
var defaultConfigs = sync.OnceValue(func() (configs []*config.Config) {
	for _, kind := range builtIn {
		c, err := config.Parse("defaults", "task: "+kind.Name)
		if err == nil {
			_, err = kind.Configure(c)
		}
		if err != nil {
			panic(err)
		}
		configs = append(configs, c)
	}
	return configs
})

// TasksUsing names the built-in tasks in which a key acts.
func TasksUsing(key string) (names []string) {
	for _, c := range defaultConfigs() {
		if c.Uses(key) {
			names = append(names, c.Task)
		}
	}
	return names
}

// checkKnown refuses a key that no task has.
func (r *Recipe) checkKnown() error {
	for _, key := range r.Unclaimed() {
		if TasksUsing(key) == nil {
			return r.UnknownKey(key)
		}
	}
	return nil
}

// CheckUnused refuses a key that is given and would do nothing.
func (r *Recipe) CheckUnused() error { return r.refuseUnused(r.Unused()) }

// CheckOverrides is [Recipe.CheckUnused] for a saved config, whose own keys must not be held against it.
func (r *Recipe) CheckOverrides() error {
	return r.refuseUnused(slices.DeleteFunc(r.Unused(), func(key string) bool { return !r.Overridden(key) }))
}

func (r *Recipe) refuseUnused(keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return r.Errorf(keys[0], "has no effect for task=%s, only for %s: remove it", r.Task, strings.Join(TasksUsing(keys[0]), ", "))
}
