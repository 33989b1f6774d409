package config

import (
	"cmp"
	"slices"
	"strings"
)

// A Trait says how the rest of the program treats a key. The tag traits on a key's field lists
// them. A field without that tag has those of its section.
type Trait string

// The traits. A key that has none is tagged traits:"training".
const (
	// Stored keys are saved in the model, since prediction needs them. No path, time or
	// thread count is among them, so that equal runs give equal files.
	Stored Trait = "stored"
	// Overridable keys may be given to predict, eval and export.
	Overridable Trait = "overridable"
	// Fixed keys cannot change when a run resumes, since its state would mean something else.
	Fixed Trait = "fixed"
	// Inferred keys follow from the data, so a resumed run takes them from its checkpoint.
	Inferred Trait = "inferred"
	// FineTune keys give weights their shapes and meaning, so fine-tuning takes them from the source model.
	FineTune Trait = "fine-tune"
	// Local keys may differ between the ranks of a job.
	Local Trait = "local"
	// OptIn keys are shared, but act only in the tasks that say so with [Config.Use].
	OptIn Trait = "opt-in"
)

// Is reports whether a key has a trait.
func (c *Config) Is(key string, trait Trait) bool {
	return slices.Contains(strings.Fields(c.traits(key)), string(trait))
}

func (c *Config) traits(key string) (traits string) {
	if key == "model.pretrained" { // a path, which [Section] declares for every model
		return string(Local)
	}
	path, complete := c.declarations(key)
	for _, f := range path {
		traits = cmp.Or(f.Tag.Get("traits"), traits)
	}
	if old, ok := findFormat1Key(key); ok && !complete {
		return cmp.Or(old.traits, traits)
	}
	return traits
}

// ModelYAML writes the settings that a model stores.
func (c *Config) ModelYAML() string {
	return c.YAML(func(key string) bool { return c.Is(key, Stored) })
}
