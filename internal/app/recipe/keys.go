package recipe

import (
	"github.com/stipple-ml/stipple/internal/config"
)

// FromSettings gives the recipe of some key=value settings, with no file.
func FromSettings(settings ...string) (*Recipe, error) {
	return New(config.Parse("defaults", "", settings...))
}

// Keys gives the keys that can be set, each with its values if they are few. The task's own
// keys are those of a source, which may be "", with some settings.
func Keys(source string, settings []string, forModels bool) map[string][]string {
	if forModels {
		return overridableKeys()
	}
	r, err := New(LoadSource(source, settings))
	if err != nil {
		r, err = FromSettings(settings...)
	}
	if err != nil {
		r, _ = FromSettings() // the defaults are valid
	}
	keys := map[string][]string{"model.name": r.Model.Names(), "model.pretrained": nil}
	for _, key := range r.Keys() {
		keys[key] = r.Choices(key)
	}
	keys["task"] = Tasks()
	return keys
}

// overridableKeys covers every task, since a model's is not known until it is read.
func overridableKeys() map[string][]string {
	keys := map[string][]string{}
	for _, c := range defaultConfigs() {
		for _, key := range c.Keys() {
			if c.Is(key, config.Overridable) {
				keys[key] = c.Choices(key)
			}
		}
	}
	return keys
}
