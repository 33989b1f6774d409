package run

import (
	"maps"
	"reflect"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
)

// Tasks names the built-in tasks.
func Tasks() (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	return names
}

// Keys gives the keys that can be set, each with its values if they are few. The model's and
// the loss's keys are those of a source, which may be "", with some settings.
func Keys(source string, settings []string, forModels bool) map[string][]string {
	keys := map[string][]string{}
	for _, key := range config.Keys() {
		keys[key] = choices(reflect.TypeFor[config.Config](), key)
	}
	r, err := newRecipe(loadSource(source, settings))
	if err != nil {
		r, err = newRecipe(config.Parse("defaults", "", settings...))
	}
	if err == nil {
		for _, s := range r.Settings() {
			if _, known := keys[s.Key]; !known {
				keys[s.Key] = nil
			}
		}
	}
	keys["task"], keys["model.pretrained"] = Tasks(), nil
	maps.DeleteFunc(keys, func(key string, _ []string) bool {
		return key == "model" || key == "loss" || key == "eval" || forModels && !appliesToModels(key)
	})
	return keys
}

// choices reads the tag of the field that a dotted key names within a type.
func choices(t reflect.Type, key string) []string {
	if t.Kind() != reflect.Struct {
		return nil
	}
	name, rest, nested := strings.Cut(key, ".")
	for _, f := range reflect.VisibleFields(t) {
		if f.Type.Kind() == reflect.Pointer {
			f.Type = f.Type.Elem()
		}
		switch {
		case f.Tag.Get("key") != name:
		case nested:
			return choices(f.Type, rest)
		case f.Type.Kind() == reflect.Bool:
			return []string{"true", "false"}
		default:
			return strings.Fields(f.Tag.Get("oneof"))
		}
	}
	return nil
}

// Configured gives the config that a task makes of some settings.
func Configured(settings ...string) (*config.Config, error) {
	r, err := newRecipe(config.Parse("defaults", "", settings...))
	if err != nil {
		return nil, err
	}
	return r.Config, nil
}
