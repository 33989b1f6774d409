package config

import (
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// Errorf reports a mistake in a key, with the place where it or its section was set.
func (c *Config) Errorf(key, format string, args ...any) error {
	problem := key + " " + fmt.Sprintf(format, args...)
	if key != "task" && c.IsPlanned(key) { // so that the user does not look for it in the config
		problem = key + ", as planned, " + fmt.Sprintf(format, args...)
	}
	for ; key != ""; key = key[:max(strings.LastIndex(key, "."), 0)] {
		if origin := c.origins[key]; origin != "" {
			return fault.Input("%s: %s", origin, problem)
		}
	}
	return fault.Input("%s", problem)
}

// Given reports whether a key was set, as opposed to left at its default.
func (c *Config) Given(key string) bool { return c.origins[key] != "" || c.given.at(key).isSet() }

// decode sets v from n, and leaves its default for null.
func (c *Config) decode(n *node, v reflect.Value, key string, tag reflect.StructTag) error {
	if n.kind == null {
		return nil
	}
	c.origins[key] = n.origin
	if n.kind == outOfRange {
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
	switch n.kind {
	case scalar:
		return fmt.Sprintf("%.60q", n.text)
	case list:
		return "a list"
	case mapping:
		return "a section of keys"
	}
	return "empty"
}

func (c *Config) decodeStruct(n *node, v reflect.Value, section string) error {
	fields := keyedFields(v.Type())
	var known []string
	var taskSection *Section
	for _, f := range fields {
		if f.Tag.Get("key") == taskKeys {
			taskSection, _ = reflect.TypeAssert[*Section](v.FieldByIndex(f.Index).Addr())
		} else {
			known = append(known, f.Tag.Get("key"))
		}
	}
	if known == nil && len(n.keys) > 0 {
		return c.Errorf(section, "takes no keys, and has %s", n.keys[0])
	}
	if n.kind != mapping && known != nil {
		return c.Errorf(section, "must be a section with keys such as %s, not %s", known[0], n.describe())
	}
	for i, key := range n.keys {
		at := indexOfKey(fields, key)
		if at < 0 && taskSection != nil {
			taskSection.written = taskSection.written.with([]string{key}, n.items[i])
			if n.items[i].isSet() {
				c.origins[join(section, key)] = n.items[i].origin
			}
			continue
		}
		if at < 0 {
			return unknownKey(n.items[i].origin, section, key, known)
		}
		if err := c.decode(n.items[i], v.FieldByIndex(fields[at].Index), join(section, key), fields[at].Tag); err != nil {
			return err
		}
	}
	return nil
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
		name := reflect.New(v.Type().Key()).Elem()
		value := reflect.New(v.Type().Elem()).Elem()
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
