package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// A config is its given keys, laid over those that were suggested by its task and its
// data, laid over the defaults.

// Suggest gives a key a value unless it is given. A nil value withdraws a suggestion.
// Every setting is decoded anew, so changes made to the fields directly are lost.
func (c *Config) Suggest(key string, value any) {
	text := "null"
	if value != nil {
		text = flow(reflect.ValueOf(value))
	}
	c.noteConflict(c.suggest([]Setting{{key, text}}))
}

// SuggestSection suggests every setting of a struct, within a section.
func (c *Config) SuggestSection(section string, value any) {
	c.noteConflict(c.suggest(settings(reflect.ValueOf(value), section)))
}

// Refine replaces a key's value, given or suggested, with a more exact one that means the same.
func (c *Config) Refine(key, value string) {
	if !c.Given(key) {
		c.Suggest(key, value)
		return
	}
	c.given = c.given.with(strings.Split(key, "."), &node{kind: scalar, text: value, origin: c.origins[key]})
	c.noteConflict(c.suggest(nil))
}

// SuggestAll suggests several settings, written as key=value with spaces between.
func (c *Config) SuggestAll(text string) {
	var settings []Setting
	for word := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(word, "=")
		settings = append(settings, Setting{key, value})
	}
	c.noteConflict(c.suggest(settings))
}

func (c *Config) noteConflict(err error) { c.conflict = cmp.Or(c.conflict, err) }

// Conflict is the first suggestion that failed, because it does not agree with what is given.
func (c *Config) Conflict() error { return c.conflict }

func (c *Config) suggest(settings []Setting) error {
	suggested, err := c.suggested.withAll("", settings)
	if err != nil {
		return err
	}
	next, err := build(c.given, suggested)
	if err != nil {
		return err
	}
	for key, section := range next.sections() {
		old := cmp.Or(c.sections()[key], &Section{})
		section.name, section.names, section.defaults, section.offers = old.name, old.names, old.defaults, old.offers
		settings := old.settings
		if name := section.written.get("name"); name.isSet() && name.text != old.name && old.offers[name.text] != nil {
			section.name, section.defaults, settings = name.text, nil, old.offers[name.text]
		}
		if settings != nil {
			err = cmp.Or(err, section.claim(next, key, settings))
		}
	}
	next.conflict, next.Final, next.used, next.adopted = c.conflict, c.Final, c.used, c.adopted
	next.Graphs, next.HasGPU = c.Graphs, c.HasGPU
	if err == nil {
		*c = *next
	}
	return err
}

// Within reports whether a key is one of some keys, or lies in one of them.
func Within(key string, sections ...string) bool {
	return slices.ContainsFunc(sections, func(s string) bool { return key == s || strings.HasPrefix(key, s+".") })
}

// Inherit suggests the settings that were planned for an earlier start of the same run.
func (c *Config) Inherit(earlier *Config, planned []string) error {
	return c.suggest(slices.DeleteFunc(earlier.Settings(), func(s Setting) bool {
		return !earlier.Is(s.Key, Inferred) && !slices.Contains(planned, s.Key)
	}))
}

// Adopt gives some keys as if they had been written in a source, before any part has claimed its section.
func (c *Config) Adopt(source string, settings []Setting) (*Config, error) {
	given, err := c.given.withAll(source, settings)
	if err != nil {
		return nil, err
	}
	next, err := build(given, c.suggested)
	if err != nil {
		return nil, err
	}
	for _, s := range settings {
		next.adopted = append(next.adopted, s.Key)
	}
	return next, nil
}

// Planned lists the settings that a suggestion decided.
func (c *Config) Planned() []Setting {
	return slices.DeleteFunc(c.Settings(), func(s Setting) bool {
		return !c.IsPlanned(s.Key)
	})
}

// IsPlanned reports whether a suggestion decided a key.
func (c *Config) IsPlanned(key string) bool { return c.suggested.at(key).isSet() && !c.Given(key) }

// over lays given settings over suggested ones. It merges sections, and takes other values whole.
func (n *node) over(under *node, key string) *node {
	if n == nil || n.kind == null {
		return cmp.Or(under, n)
	}
	isSection := key == "" || key == "optim.schedule" || Within(key, "model", "loss", "eval") || !strings.Contains(key, ".")
	if under == nil || under.kind != mapping || !isSection {
		return n
	}
	if n.kind == scalar && (under.get("name") != nil || key == "model") {
		n = n.with([]string{"name"}, n)
	}
	name, other := n.get("name"), under.get("name")
	if n.kind != mapping || !Within(key, "loss") && name.isSet() && other.isSet() && name.text != other.text {
		return n
	}
	for _, inner := range under.keys {
		otherLength := key == "train" && inner == "steps" && (n.get("epochs").isSet() || n.get("max_time").isSet())
		if !otherLength {
			n = n.with([]string{inner}, n.get(inner).over(under.get(inner), join(key, inner)))
		}
	}
	return n
}

func (n *node) isSet() bool { return n != nil && n.kind != null }
