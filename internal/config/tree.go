package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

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

// A reader converts one YAML text.
type reader struct {
	name, dir string
	lines     bool // whether origins have line numbers
	anchors   map[string]*node
}

const (
	maxBytes = 1 << 20
	maxDepth = 50
)

func (r *reader) parse(text []byte) (*node, error) {
	if len(text) > maxBytes || bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBytes>>8 {
		return nil, fault.Input("%s is too large for a config: the limits are 1 MB and %d brackets", r.name, maxBytes>>8)
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	file, err := parser.ParseBytes(text, 0)
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		return nil, fault.Input("%s: not valid YAML: %s", r.origin(syntax.GetToken().Position.Line), syntax.GetMessage())
	} else if err != nil {
		return nil, fault.Input("%s: not valid YAML: %w", r.name, err)
	}
	docs := slices.DeleteFunc(file.Docs, func(d *ast.DocumentNode) bool {
		return d.Body == nil || d.Body.Type() == ast.DirectiveType
	})
	switch len(docs) {
	case 0:
		return &node{origin: r.name}, nil
	case 1:
		r.anchors = map[string]*node{}
		return r.convert(docs[0].Body, 0)
	}
	return nil, fault.Input("%s holds several YAML documents: keep one", r.name)
}

func (r *reader) origin(line int) string {
	if !r.lines {
		return r.name
	}
	return fmt.Sprintf("%s:%d", r.name, line)
}

func (r *reader) convert(from ast.Node, depth int) (n *node, err error) {
	if from == nil {
		return &node{origin: r.name}, nil
	}
	n = &node{kind: scalar, text: from.GetToken().Value, origin: r.origin(from.GetToken().Position.Line), dir: r.dir}
	depth++
	if depth > maxDepth {
		return nil, fault.Input("%s: settings are nested more than %d deep", n.origin, maxDepth)
	}
	switch from := from.(type) {
	case *ast.NullNode:
		n.kind = null
	case *ast.StringNode:
		n.text = from.Value
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.TagNode:
		return r.convert(from.Value, depth)
	case *ast.AnchorNode:
		n, err = r.convert(from.Value, depth)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target := r.anchors[from.Value.GetToken().Value]; target != nil {
			return target, nil
		}
		err = fault.Input("%s: %s names no anchor: put a pattern that starts with * in quotes", n.origin, from)
	case *ast.SequenceNode:
		n.kind, n.items = list, make([]*node, len(from.Values))
		for i := 0; i < len(from.Values) && err == nil; i++ {
			n.items[i], err = r.convert(from.Values[i], depth)
		}
	case *ast.MappingValueNode:
		err = r.convertPairs(n, depth, from)
	case *ast.MappingNode:
		err = r.convertPairs(n, depth, from.Values...)
	}
	return n, err
}

func (r *reader) convertPairs(n *node, depth int, pairs ...*ast.MappingValueNode) error {
	n.kind = mapping
	for _, pair := range pairs {
		value, err := r.convert(pair.Value, depth)
		if err != nil {
			return err
		}
		atKey := *value
		atKey.origin = r.origin(pair.Key.GetToken().Position.Line)
		n.keys, n.items = append(n.keys, pair.Key.GetToken().Value), append(n.items, &atKey)
	}
	return nil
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
