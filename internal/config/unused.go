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

// InFormat1 reports whether saved configs of every task may have a key.
func InFormat1(key string) bool {
	_, found := findFormat1Key(key)
	return found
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
	for _, key := range c.changed() {
		if c.Is(key, OptIn) && !c.Uses(key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// changed lists the given keys whose values are not those that they would have anyway.
func (c *Config) changed() (keys []string) {
	usual := defaults()
	if c.suggested != nil { // each suggestion was checked as it was made
		_ = usual.decode(c.suggested, reflect.ValueOf(usual).Elem(), "", "")
	}
	for key, section := range usual.sections() {
		if own := c.sections()[key]; own.defaults != nil {
			section.name = own.name
			_ = section.claim(usual, key, shallowCopy(own.defaults))
		}
	}
	usualSettings := usual.Settings()
	for _, s := range c.Settings() {
		if c.Given(s.Key) && !slices.Contains(usualSettings, s) && !c.Adopted(s.Key) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

// A Dependency says that some keys, or sections of keys, act only under a condition.
type Dependency struct {
	Keys []string
	Met  bool
	// On is the key that decides it, or "" if the data does.
	On string
	// Problem follows the key's name in a message.
	Problem string
}

// Needs gives a dependency whose keys have no effect unless it is met. why says what holds in its place.
func Needs(met bool, on, why string, keys ...string) Dependency {
	return Dependency{keys, met, on, "has no effect, since " + why + ": remove it"}
}

// Unmet calls report for each given key whose dependency is not met.
func (c *Config) Unmet(dependencies []Dependency, report func(key string, d Dependency)) {
	for _, key := range c.changed() {
		i := slices.IndexFunc(dependencies, func(d Dependency) bool { return !d.Met && key != d.On && Within(key, d.Keys...) })
		if i >= 0 {
			report(key, dependencies[i])
		}
	}
}

// Overridden reports whether a key was given as key=value, and not in a file.
func (c *Config) Overridden(key string) bool { return c.origins[key] == commandLine }

// Adopted reports whether a key came from another config, by [Config.Adopt].
func (c *Config) Adopted(key string) bool { return slices.Contains(c.adopted, key) }
