package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

func join(section, key string) string { return strings.TrimPrefix(section+"."+key, ".") }

// fieldsByType saves most of the time of decoding, which is repeated for each suggestion.
var fieldsByType sync.Map

// keyedFields lists a struct's fields that have keys, those of embedded structs included. The list is shared.
func keyedFields(t reflect.Type) []reflect.StructField {
	fields, known := fieldsByType.Load(t)
	if !known {
		fields = slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("key") == "" })
		fieldsByType.Store(t, fields)
	}
	return fields.([]reflect.StructField)
}

// indexOfKey finds the field that declares a key, or gives -1.
func indexOfKey(fields []reflect.StructField, key string) int {
	return slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("key") == key && key != taskKeys })
}

// fieldsIn lists the fields that declare the keys of a section of some type, with those that the task has claimed.
func (c *Config) fieldsIn(section string, t reflect.Type) (fields []reflect.StructField) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[Section]():
		return c.sections()[section].fields()
	case t.Kind() != reflect.Struct:
		return nil
	}
	for _, f := range keyedFields(t) {
		if f.Tag.Get("key") == taskKeys {
			fields = append(fields, c.sections()[section].fields()...)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

// declarations follows a dotted key as far as it is declared, and gives the field of each part.
func (c *Config) declarations(key string) (path []reflect.StructField, complete bool) {
	t, section := reflect.TypeFor[Config](), ""
	for name := range strings.SplitSeq(key, ".") {
		fields := c.fieldsIn(section, t)
		i := indexOfKey(fields, name)
		if i < 0 {
			return path, false
		}
		path = append(path, fields[i])
		t, section = fields[i].Type, join(section, name)
	}
	return path, true
}

// Choices lists the values of a key, if they are few.
func (c *Config) Choices(key string) []string {
	path, complete := c.declarations(key)
	if !complete {
		return nil
	}
	f := path[len(path)-1]
	if f.Type == reflect.TypeFor[bool]() || f.Type == reflect.TypeFor[*bool]() {
		return []string{"true", "false"}
	}
	return strings.Fields(f.Tag.Get("oneof"))
}

// IsWhole reports whether a key takes a whole number, or a list of them.
func (c *Config) IsWhole(key string) bool {
	path, complete := c.declarations(key)
	if !complete {
		return false
	}
	t := path[len(path)-1].Type
	return t == reflect.TypeFor[int]() || t == reflect.TypeFor[[]int]()
}

// Keys lists the shared keys, and those that have been claimed.
func (c *Config) Keys() []string { return c.keysIn("", reflect.TypeFor[Config]()) }

func (c *Config) keysIn(section string, t reflect.Type) (keys []string) {
	if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		t, section = t.Elem(), section+".0"
	}
	fields := c.fieldsIn(section, t)
	if fields == nil && t != reflect.TypeFor[Section]() {
		return []string{section}
	}
	for _, f := range fields {
		keys = append(keys, c.keysIn(join(section, f.Tag.Get("key")), f.Type)...)
	}
	return keys
}

// usualNames are what other tools call some keys.
var usualNames = map[string]string{
	"batch_size": "train.batch", "learning_rate": "optim.lr", "num_epochs": "train.epochs", "max_epochs": "train.epochs",
	"max_steps": "train.steps", "iterations": "train.steps", "optimizer": "optim.name", "num_workers": "threads",
	"num_classes": "data.classes", "patch_size": "data.crop", "gpu": "device", "gpus": "device", "amp": "precision",
}

// KeysNamed lists the keys that a name may mean: itself, those that end in it, or the one that other tools call so.
func KeysNamed(name string) (keys []string) {
	if key, ok := usualNames[name]; ok {
		return []string{key}
	}
	for _, key := range append(defaults().Keys(), format1Names()...) {
		if key == name {
			return []string{key}
		} else if strings.HasSuffix(key, "."+name) && !strings.Contains(key, ".0.") {
			keys = append(keys, key)
		}
	}
	return keys
}

// unknownKey suggests the same key in another section, or else a similar one in this section.
func unknownKey(origin, section, key string, known []string) error {
	advice := "the keys here are " + strings.Join(known, ", ")
	if near := fault.Nearest(key, known); near != "" {
		advice = fmt.Sprintf("did you mean %q?", join(section, near))
	}
	switch elsewhere := KeysNamed(key); {
	case strings.Contains(key, "."):
		advice = "in a file, nest the parts of a key, as in train: {steps: 500}"
	case len(elsewhere) > 0:
		advice = `did you mean "` + strings.Join(elsewhere, `" or "`) + `"?`
	}
	return fault.Input("%s: unknown key %q: %s", origin, join(section, key), advice)
}
