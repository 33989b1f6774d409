package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Use says that the task acts on some [OptIn] keys, or on whole sections of them.
func (c *Config) Use(keys ...string) { c.used = append(c.used, keys...) }

// Uses reports whether a key is declared, and acts in this config's task.
func (c *Config) Uses(key string) bool {
	_, declared := c.declarations(key)
	if !declared {
		return false
	}
	section, name, _ := strings.Cut(key, ".")
	claimed := slices.Contains(sharedSections, section) && indexOfKey(c.sections()[section].fields(), name) >= 0
	return claimed || !c.Is(key, OptIn) || Within(key, c.used...)
}

// Unclaimed lists the keys in the sections data, augment and predict that are neither shared nor the task's.
func (c *Config) Unclaimed() (keys []string) {
	for _, section := range sharedSections {
		s := c.sections()[section]
		for _, name := range cmp.Or(s.written, &node{}).keys {
			if indexOfKey(s.fields(), name) < 0 {
				keys = append(keys, join(section, name))
			}
		}
	}
	return keys
}

// UnknownKey is the error for an unclaimed key that no task has.
func (c *Config) UnknownKey(key string) error {
	section, name, _ := strings.Cut(key, ".")
	path, _ := c.declarations(section)
	var known []string
	for _, f := range c.fieldsIn(section, path[0].Type) {
		known = append(known, f.Tag.Get("key"))
	}
	return unknownKey(c.sections()[section].written.get(name).origin, section, name, known)
}

// Unused lists the keys that are given and that the task does not act on. A saved config
// gives every key, so one with the value that it would have anyway does not count.
func (c *Config) Unused() (keys []string) {
	for _, key := range c.Unclaimed() {
		old, isOld := findFormat1Key(key)
		if n := c.given.at(key); n.isSet() && (!isOld || old.unused == "" || n.text != strings.Trim(old.unused, `"`)) {
			keys = append(keys, key)
		}
	}
	usual := defaults()
	if c.suggested != nil {
		_ = usual.decode(c.suggested, reflect.ValueOf(usual).Elem(), "", "") // each was checked as it was suggested
	}
	usualSettings := usual.Settings()
	for _, s := range c.Settings() {
		if c.Is(s.Key, OptIn) && c.Given(s.Key) && !c.Uses(s.Key) && !slices.Contains(usualSettings, s) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// Overridden reports whether a key was given as key=value, and not in a file.
func (c *Config) Overridden(key string) bool { return c.origins[key] == commandLine }
