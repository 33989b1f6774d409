package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

type kind uint8

const (
	null kind = iota
	scalar
	list
	mapping
	outOfRange // an override named an item that its list lacks
)

// A node is a setting as it was written. Its type comes from the field that it is decoded into.
type node struct {
	kind   kind
	text   string
	keys   []string // of a mapping
	items  []*node  // of a mapping or list
	origin string   // such as config.yaml:3
	dir    string   // that its relative paths start from
}

func (n *node) get(key string) *node {
	if n == nil || !slices.Contains(n.keys, key) {
		return nil
	}
	return n.items[slices.Index(n.keys, key)]
}

// at follows a dotted key.
func (n *node) at(key string) *node {
	for part := range strings.SplitSeq(key, ".") {
		n = n.get(part)
	}
	return n
}

// with returns a copy of n in which a dotted path holds value. Aliases share nodes, so none is changed.
func (n *node) with(path []string, value *node) *node {
	if len(path) == 0 {
		return value
	}
	out := &node{kind: mapping, origin: value.origin, dir: value.dir}
	if n != nil && (n.kind == mapping || n.kind == list) {
		*out = *n
		out.keys, out.items = slices.Clone(n.keys), slices.Clone(n.items)
	} else if n != nil && n.kind == scalar && n.text != "true" && n.text != "false" { // short for {name: ...}
		out.keys, out.items = []string{"name"}, []*node{n}
	}
	if index, err := strconv.Atoi(path[0]); out.kind == list && err == nil && index >= 0 && index < len(out.items) {
		out.items[index] = out.items[index].with(path[1:], value)
		return out
	}
	if out.kind == list {
		return &node{kind: outOfRange, text: path[0], origin: value.origin}
	}
	if i := slices.Index(out.keys, path[0]); i >= 0 {
		out.items[i] = out.items[i].with(path[1:], value)
	} else {
		out.keys, out.items = append(out.keys, path[0]), append(out.items, (*node)(nil).with(path[1:], value))
	}
	return out
}

// withAll is [node.with] for settings that come from one origin.
func (n *node) withAll(origin string, settings []Setting) (*node, error) {
	for _, s := range settings {
		value, err := (&reader{name: origin}).parse([]byte(s.Value))
		if err != nil {
			return nil, err
		}
		n = n.with(strings.Split(s.Key, "."), value)
	}
	return n, nil
}

const commandLine = "command line"

// otherLength gives the key within train that each of these replaces.
var otherLength = map[string]string{"train.steps": "epochs", "train.epochs": "steps"}

// override applies one key=value. The value is plain text unless it opens a list, a mapping or a quote.
func (n *node) override(setting string) (*node, error) {
	key, text, ok := strings.Cut(setting, "=")
	if !ok || slices.Contains(strings.Split(key, "."), "") {
		return nil, fault.Input("%q is not a setting: write key=value, such as train.steps=500", setting)
	}
	if len(key) > maxKeyBytes || strings.Count(key, ".") >= maxDepth {
		return nil, fault.Input("%.60q is too long for a key: the limits are %d bytes and %d parts", key, maxKeyBytes, maxDepth)
	}
	r := &reader{name: commandLine}
	value := &node{kind: scalar, text: text, origin: r.name}
	if text == "" || text == "null" || strings.ContainsAny(text[:1], `[{"'`) {
		var err error
		value, err = r.parse([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("%w, in the value of %s", err, key)
		}
	}
	if other, ok := otherLength[key]; ok && value.kind != null {
		n = n.with([]string{"train", other}, &node{})
	}
	return n.with(strings.Split(key, "."), value), nil
}
