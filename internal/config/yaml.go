package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/textfile"
)

// A reader converts one YAML text.
type reader struct {
	name, dir string
	lines     bool // whether origins have line numbers
	anchors   map[string]anchor
	size      int // the bytes so far, with aliases expanded
}

type anchor struct {
	value *node
	size  int
}

func (r *reader) parse(content []byte) (*node, error) {
	text, err := textfile.Decode(r.name, content)
	if err != nil {
		return nil, err
	}
	if err := r.checkText(text); err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(text)
	if err := r.checkTokens(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0)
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
		r.anchors = map[string]anchor{}
		return r.convert(docs[0].Body)
	}
	return nil, fault.Input("%s holds several YAML documents: keep one", r.name)
}

func (r *reader) origin(line int) string {
	if !r.lines {
		return r.name
	}
	return fmt.Sprintf("%s:%d", r.name, line)
}

func (r *reader) convert(from ast.Node) (n *node, err error) {
	if from == nil {
		return &node{origin: r.name}, nil
	}
	n = &node{kind: scalar, text: from.GetToken().Value, origin: r.origin(from.GetToken().Position.Line), dir: r.dir}
	r.size += len(n.text) + 1
	switch from := from.(type) {
	case *ast.NullNode:
		n.kind = null
	case *ast.StringNode:
		n.text = from.Value
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.TagNode:
		return r.convert(from.Value)
	case *ast.AnchorNode:
		before := r.size
		n, err = r.convert(from.Value)
		r.anchors[from.Name.GetToken().Value] = anchor{n, r.size - before}
	case *ast.AliasNode:
		return r.expand(from, n.origin)
	case *ast.SequenceNode:
		n.kind, n.items = list, make([]*node, len(from.Values))
		for i := 0; i < len(from.Values) && err == nil; i++ {
			n.items[i], err = r.convert(from.Values[i])
		}
	case *ast.MappingValueNode:
		err = r.convertPairs(n, from)
	case *ast.MappingNode:
		err = r.convertPairs(n, from.Values...)
	}
	return n, err
}

func (r *reader) convertPairs(n *node, pairs ...*ast.MappingValueNode) error {
	n.kind = mapping
	for _, pair := range pairs {
		value, err := r.convert(pair.Value)
		if err != nil {
			return err
		}
		atKey := *value
		atKey.origin = r.origin(pair.Key.GetToken().Position.Line)
		n.keys, n.items = append(n.keys, pair.Key.GetToken().Value), append(n.items, &atKey)
	}
	return nil
}

func (r *reader) expand(alias *ast.AliasNode, origin string) (*node, error) {
	target, known := r.anchors[alias.Value.GetToken().Value]
	r.size += target.size
	switch {
	case !known:
		return nil, fault.Input("%s: %.60s names no anchor: put a pattern that starts with * in quotes", origin, alias)
	case r.size > maxBytes:
		return nil, fault.Input("%s: the config is over 1 MB once its aliases are expanded: use fewer", origin)
	}
	return target.value, nil
}
