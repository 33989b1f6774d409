package config

import "slices"

// A format1Key is a key of one task that format 1 writes in the configs of every task.
type format1Key struct {
	key    string
	unused string // its value for the other tasks; "" is not written
	traits string // for the other tasks, where they are not its section's
}

// format1Keys are in the order of the files. Saved configs have them, so every task accepts their unused
// values, and writes them too, which keeps a model's bytes the same. The list is closed: a new key does not join it.
var format1Keys = []format1Key{
	{"data.synthetic", "0", ""},
	{"data.textures", "", ""},
	{"data.largest", "0", ""},
	{"data.intrinsics", "", ""},
	{"data.stride", "1", ""},
	{"data.baseline", "0", "stored"},
	{"data.tissues", "", ""},
	{"data.balance", "0", ""},
	{"data.magnification", `"40x"`, "stored overridable"},
	{"augment.recipe", "standard", ""},
	{"augment.misalign", "2", ""},
	{"augment.jitter", "true", ""},
	{"predict.probabilities", "false", ""},
	{"predict.calibration", "", ""},
	{"predict.region", "1024", ""},
	{"predict.watershed", "fixed", ""},
	{"predict.blank", "0.06", ""},
	{"predict.hypotheses", "0", ""},
}

func findFormat1Key(key string) (format1Key, bool) {
	i := slices.IndexFunc(format1Keys, func(k format1Key) bool { return k.key == key })
	return format1Keys[max(i, 0)], i >= 0
}

func format1Names() (names []string) {
	for _, k := range format1Keys {
		names = append(names, k.key)
	}
	return names
}

// withFormat1Keys adds the other tasks' keys to those that a task has claimed in a section.
func withFormat1Keys(section string, claimed []Setting) (all []Setting) {
	for _, k := range format1Keys {
		if i := slices.IndexFunc(claimed, func(s Setting) bool { return s.Key == k.key }); i >= 0 {
			all = append(all, claimed[i])
			claimed = slices.Delete(claimed, i, i+1)
		} else if Within(k.key, section) && k.unused != "" {
			all = append(all, Setting{k.key, k.unused})
		}
	}
	return append(all, claimed...)
}
