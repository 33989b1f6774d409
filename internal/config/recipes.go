package config

import (
	"reflect"
	"slices"
	"strings"
)

// recipeKeys are the keys that each task's own recipe uses.
var recipeKeys = map[string][]string{
	"stereo": {"augment.flip", "augment.jitter", "augment.misalign"},
	"flow":   {"augment.flip", "augment.jitter"},
	"depth":  {"augment.flip", "augment.jitter", "augment.scale"},
}

func (a *Augment) uses(key string) bool {
	if keys, ok := recipeKeys[a.Recipe]; ok {
		return slices.Contains(keys, key)
	}
	return key != "augment.jitter" && key != "augment.misalign"
}

// CheckAugment finds a setting that the recipe would not follow. A saved config
// gives every key, so one that has the value it would have anyway is no mistake.
func (c *Config) CheckAugment() error {
	a := &c.Augment
	if a.Recipe != "standard" && a.Recipe != c.Task {
		return c.Errorf("augment.recipe", "is %s, which is for that task alone: remove it", a.Recipe)
	}
	if a.Recipe == "stereo" && slices.Contains(a.Flip, "x") {
		return c.Errorf("augment.flip", "cannot have x, since a mirrored stereo pair has its views the wrong way round: "+
			"use [y] or []")
	}
	usual := defaults()
	if suggested := c.suggested.get("augment"); suggested != nil {
		if err := usual.decode(suggested, reflect.ValueOf(&usual.Augment).Elem(), "augment", ""); err != nil {
			return err
		}
	}
	usualSettings := usual.Settings()
	for _, s := range c.Settings() {
		if !Within(s.Key, "augment") || a.uses(s.Key) || slices.Contains(usualSettings, s) {
			continue
		} else if a.Recipe == "standard" {
			return c.Errorf(s.Key, "has no effect in the standard recipe: remove it")
		}
		return c.Errorf(s.Key, "has no effect in the %s recipe, which takes %s: remove it",
			a.Recipe, strings.Join(recipeKeys[a.Recipe], ", "))
	}
	return nil
}
