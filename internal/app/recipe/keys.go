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
