package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

func join(section, key string) string { return strings.TrimPrefix(section+"."+key, ".") }

// keyedFields lists a struct's fields that have keys, those of embedded structs included.
func keyedFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("key") == "" })
}

// Keys lists every key outside the model, loss and eval sections.
func Keys() []string { return keysOf(reflect.TypeFor[Config](), "") }

func keysOf(t reflect.Type, section string) (keys []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	} else if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
		t, section = t.Elem(), section+".0"
	}
	if t.Kind() != reflect.Struct || len(keyedFields(t)) == 0 {
		return []string{section}
	}
	for _, f := range keyedFields(t) {
		keys = append(keys, keysOf(f.Type, join(section, f.Tag.Get("key")))...)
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
	for _, key := range Keys() {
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
