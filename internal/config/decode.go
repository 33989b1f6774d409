package config

import (
	"encoding"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/fault"
)

// Errorf reports a mistake in a key, with the place where it or its section was set.
func (c *Config) Errorf(key, format string, args ...any) error {
	problem := key + " " + fmt.Sprintf(format, args...)
	for ; key != ""; key = key[:max(strings.LastIndex(key, "."), 0)] {
		if origin := c.origins[key]; origin != "" {
			return fault.Input("%s: %s", origin, problem)
		}
	}
	return fault.Input("%s", problem)
}

// Given reports whether a key was set, as opposed to left at its default.
func (c *Config) Given(key string) bool { return c.origins[key] != "" }

func join(section, key string) string { return strings.TrimPrefix(section+"."+key, ".") }

// keyedFields lists a struct's fields that have keys, those of embedded structs included.
func keyedFields(t reflect.Type) []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("key") == "" })
}

// decode sets v from n, and leaves its default for null.
func (c *Config) decode(n *node, v reflect.Value, key string, tag reflect.StructTag) error {
	if n.kind == null {
		return nil
	}
	if c.origins[key] = n.origin; n.kind == outOfRange {
		return c.Errorf(key, "has no item %s: items count from 0", n.text)
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch special := v.Addr().Interface().(type) {
	case *Section:
		return special.hold(c, n, key)
	case *Classes:
		return special.decode(c, n, key)
	case *Freeze:
		var always bool
		if n.kind == scalar && decodeScalar(n, reflect.ValueOf(&always).Elem(), "") == "" {
			if !always {
				special.Until = &Interval{}
			}
			return nil
		}
	case *Schedule:
		if n.kind == scalar {
			n = n.with([]string{"name"}, n)
		}
	case encoding.TextUnmarshaler:
		if err := special.UnmarshalText([]byte(n.text)); err != nil {
			return c.Errorf(key, "must be %v, not %s", err, n.describe())
		}
		return nil
	}
	switch v.Kind() {
	case reflect.Struct:
		return c.decodeStruct(n, v, key)
	case reflect.Slice:
		return c.decodeList(n, v, key, tag)
	case reflect.Map:
		return c.decodeMap(n, v, key, tag)
	}
	if wanted := decodeScalar(n, v, tag); wanted != "" {
		return c.Errorf(key, "must be %s, not %s", wanted, n.describe())
	}
	return nil
}

func (n *node) describe() string {
	return map[kind]string{null: "empty", scalar: fmt.Sprintf("%.60q", n.text), list: "a list", mapping: "a section of keys"}[n.kind]
}

func (c *Config) decodeStruct(n *node, v reflect.Value, section string) error {
	fields := keyedFields(v.Type())
	var known []string
	for _, f := range fields {
		known = append(known, f.Tag.Get("key"))
	}
	if known == nil && len(n.keys) > 0 {
		return c.Errorf(section, "takes no keys, and has %s", n.keys[0])
	}
	if n.kind != mapping && known != nil {
		return c.Errorf(section, "must be a section with keys such as %s, not %s", known[0], n.describe())
	}
	for i, key := range n.keys {
		at := slices.Index(known, key)
		if at < 0 {
			return unknownKey(n.items[i].origin, section, key, known)
		}
		if err := c.decode(n.items[i], v.FieldByIndex(fields[at].Index), join(section, key), fields[at].Tag); err != nil {
			return err
		}
	}
	return nil
}

// unknownKey suggests the same key in another section, or else a similar one in this section.
func unknownKey(origin, section, key string, known []string) error {
	advice := "the keys here are " + strings.Join(known, ", ")
	if near := fault.Nearest(key, known); near != "" {
		advice = fmt.Sprintf("did you mean %q?", join(section, near))
	}
	var elsewhere []string
	for _, other := range Keys() {
		if other == key {
			elsewhere = []string{other}
			break
		} else if strings.HasSuffix(other, "."+key) && !strings.Contains(other, ".0.") {
			elsewhere = append(elsewhere, other)
		}
	}
	switch {
	case strings.Contains(key, "."):
		advice = "in a file, nest the parts of a key, as in train: {steps: 500}"
	case len(elsewhere) > 0:
		advice = `did you mean "` + strings.Join(elsewhere, `" or "`) + `"?`
	}
	return fault.Input("%s: unknown key %q: %s", origin, join(section, key), advice)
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

// decodeList also takes items separated by commas, which need no quoting in a shell.
func (c *Config) decodeList(n *node, v reflect.Value, key string, tag reflect.StructTag) error {
	items := n.items
	if n.kind == scalar && v.Type().Elem().Kind() != reflect.Struct {
		for text := range strings.SplitSeq(n.text, ",") {
			items = append(items, &node{kind: scalar, text: strings.TrimSpace(text), origin: n.origin, dir: n.dir})
		}
	} else if n.kind != list {
		return c.Errorf(key, "must be a list in [brackets], not %s", n.describe())
	}
	least, most := 0, 1<<16
	_, _ = fmt.Sscan(tag.Get("items"), &least, &most) // no tag leaves the defaults
	if len(items) < least || len(items) > most {
		return c.Errorf(key, "must have from %d to %d items, not %d", least, most, len(items))
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if item.kind == null {
			return c.Errorf(key, "has an empty item")
		}
		if err := c.decode(item, v.Index(i), join(key, strconv.Itoa(i)), tag); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) decodeMap(n *node, v reflect.Value, key string, tag reflect.StructTag) error {
	if n.kind != mapping {
		return c.Errorf(key, "must be pairs in {braces}, not %s", n.describe())
	}
	v.Set(reflect.MakeMap(v.Type()))
	for i, text := range n.keys {
		name, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if wanted := decodeScalar(&node{kind: scalar, text: text}, name, ""); wanted != "" {
			return c.Errorf(key, "has the key %q, which must be %s", text, wanted)
		}
		if err := c.decode(n.items[i], value, join(key, text), tag); err != nil {
			return err
		}
		if n.items[i].kind != null {
			v.SetMapIndex(name, value)
		}
	}
	return nil
}

// decodeScalar returns what the value should have been, or "" on success.
func decodeScalar(n *node, v reflect.Value, tag reflect.StructTag) (wanted string) {
	if label, ok := reflect.TypeAssert[*Label](v.Addr()); ok {
		if err := label.UnmarshalText([]byte(n.text)); err != nil {
			return err.Error()
		}
		return ""
	}
	switch v.Kind() {
	case reflect.Bool:
		value, ok := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(n.text)]
		if v.SetBool(value); !ok {
			return "true or false"
		}
	case reflect.String:
		v.SetString(n.text)
		if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 && !slices.Contains(choices, n.text) {
			return "one of " + strings.Join(choices, ", ")
		}
		if n.kind != scalar {
			return "one word or path"
		}
		words, isPath := tag.Lookup("path")
		isWord := func(word string) bool {
			return n.text == word || strings.HasSuffix(word, ":") && strings.HasPrefix(n.text, word)
		}
		if isPath && n.text != "" && !slices.ContainsFunc(strings.Fields(words), isWord) {
			v.SetString(absolute(n.dir, n.text))
		}
	case reflect.Int:
		x, err := strconv.ParseFloat(strings.ReplaceAll(n.text, "_", ""), 64)
		if err != nil || x != math.Floor(x) || math.Abs(x) >= 1<<53 {
			return "a whole number"
		}
		v.SetInt(int64(x))
		return outOfBounds(x, tag)
	default:
		x, err := strconv.ParseFloat(n.text, 64)
		if err != nil || !(math.Abs(x) <= math.MaxFloat32) {
			return "a number"
		}
		v.SetFloat(x)
		return outOfBounds(x, tag)
	}
	return ""
}

func outOfBounds(x float64, tag reflect.StructTag) string {
	for _, name := range []string{"min", "max", "above", "below"} {
		bound, err := strconv.ParseFloat(tag.Get(name), 64)
		if err == nil && !map[string]bool{"min": x >= bound, "max": x <= bound, "above": x > bound, "below": x < bound}[name] {
			return strings.NewReplacer("min", "at least", "max", "at most").Replace(name) + " " + tag.Get(name)
		}
	}
	return ""
}

func absolute(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}
