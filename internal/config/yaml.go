package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/goccy/go-yaml/scanner"
	"github.com/goccy/go-yaml/token"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// The limits on a config.
const (
	maxBytes    = 1 << 20 // also once its aliases are expanded
	maxBrackets = 4096
	maxItems    = 1 << 17 // commas and dashes
	maxDepth    = 50
	maxKeyBytes = 1024
	maxKeys     = 1024 // in a section such as data, and as overrides; a table such as data.remap may have more
	maxRescans  = 256  // on a line: for each tab and <<, the scanner may read the rest of it again
)

// A reader is a recursive descent parser for one YAML text, over go-yaml's tokens. That library's own parser
// takes time and memory that grow with the square of the depth, and of a mapping's keys.
type reader struct {
	name, dir string
	lines     bool // whether origins have line numbers

	tokens  []*token.Token // those left, of the current document
	last    *token.Token
	anchors map[string]anchor
	depth   int
	size    int // the bytes so far, with aliases expanded
}

type anchor struct {
	value *node
	size  int
}

func (r *reader) parse(text []byte) (*node, error) {
	documents, err := r.scan(text)
	if err != nil {
		return nil, err
	}
	switch len(documents) {
	case 0:
		return &node{origin: r.name}, nil
	case 1:
		r.tokens, r.last, r.anchors = documents[0], documents[0][0], map[string]anchor{}
		n, err := r.value(nil)
		if err == nil && len(r.tokens) > 0 {
			err = r.invalid(r.next(), "%.60q is out of place: check the indentation", r.last.Value)
		}
		return n, err
	}
	return nil, fault.Input("%s holds several YAML documents: keep one", r.name)
}

// scan gives the tokens of each document that is not empty, without comments and directives.
func (r *reader) scan(text []byte) (documents [][]*token.Token, err error) {
	if len(text) > maxBytes || count(text, "[", "{") > maxBrackets || count(text, ",", "-") > maxItems {
		return nil, fault.Input("%s is too large for a config: the limits are 1 MB, %d brackets, and %d commas and dashes",
			r.name, maxBrackets, maxItems)
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if count(line, "\t", "<<") > maxRescans {
			return nil, fault.Input("%s: the line has over %d tabs or <<: remove some", r.origin(number), maxRescans)
		}
	}
	var s scanner.Scanner
	s.Init(string(text))
	documents = append(documents, nil)
	for directiveLine := 0; ; {
		tokens, err := s.Scan()
		if errors.Is(err, io.EOF) {
			return slices.DeleteFunc(documents, func(d []*token.Token) bool { return d == nil }), nil
		}
		for _, t := range tokens {
			switch {
			case t.Type == token.InvalidType:
				return nil, r.invalid(t, "%s", t.Error)
			case t.Type == token.DirectiveType:
				directiveLine = t.Position.Line
			case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
				documents = append(documents, nil)
			case t.Type != token.CommentType && t.Position.Line != directiveLine:
				documents[len(documents)-1] = append(documents[len(documents)-1], t)
			}
		}
	}
}

func count(text []byte, marks ...string) (n int) {
	for _, mark := range marks {
		n += bytes.Count(text, []byte(mark))
	}
	return n
}

func (r *reader) origin(line int) string {
	if !r.lines {
		return r.name
	}
	return fmt.Sprintf("%s:%d", r.name, line)
}

func (r *reader) invalid(at *token.Token, format string, args ...any) error {
	return fault.Input("%s: not valid YAML: %s", r.origin(at.Position.Line), fmt.Sprintf(format, args...))
}

func (r *reader) next() *token.Token {
	r.last, r.tokens = r.tokens[0], r.tokens[1:]
	r.size += len(r.last.Value)
	return r.last
}

func (r *reader) at(types ...token.Type) bool {
	return len(r.tokens) > 0 && slices.Contains(types, r.tokens[0].Type)
}

// accept takes the next token if it has a type.
func (r *reader) accept(t token.Type) bool {
	found := r.at(t)
	if found {
		r.next()
	}
	return found
}

func (r *reader) atScalar() bool {
	return r.at(token.StringType, token.SingleQuoteType, token.DoubleQuoteType, token.NullType, token.BoolType, token.MergeKeyType,
		token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType, token.FloatType, token.InfinityType, token.NanType)
}

func (r *reader) atKey() bool {
	return r.atScalar() && len(r.tokens) > 1 && r.tokens[1].Type == token.MappingValueType
}

func (r *reader) inColumnOf(t *token.Token) bool {
	return r.tokens[0].Position.Column == t.Position.Column
}

// isEmpty reports whether no value follows. owner is the key or dash that it would belong to, or nil within brackets.
func (r *reader) isEmpty(owner *token.Token) bool {
	switch {
	case len(r.tokens) == 0 || r.at(token.CollectEntryType, token.MappingEndType, token.SequenceEndType):
		return true
	case owner == nil || r.tokens[0].Position.Line == owner.Position.Line:
		return false
	case r.inColumnOf(owner) && owner.Type == token.SequenceEntryType:
		return r.at(token.SequenceEntryType)
	case r.inColumnOf(owner):
		return r.atKey()
	}
	return r.tokens[0].Position.Column < owner.Position.Column
}

// value reads a node of any kind. For owner, see [reader.isEmpty].
func (r *reader) value(owner *token.Token) (*node, error) {
	if r.isEmpty(owner) {
		return &node{origin: r.origin(r.last.Position.Line)}, nil
	}
	t := r.tokens[0]
	n := &node{kind: scalar, origin: r.origin(t.Position.Line), dir: r.dir}
	r.depth++
	defer func() { r.depth-- }()
	besideKey := owner != nil && owner.Type != token.SequenceEntryType && owner.Position.Line == t.Position.Line
	switch {
	case r.depth > maxDepth:
		return nil, fault.Input("%s: settings are nested more than %d deep", n.origin, maxDepth)
	case besideKey && (r.atKey() || r.at(token.SequenceEntryType)):
		return nil, r.invalid(t, "%.60q must start a line of its own, or the value must be in quotes", t.Value)
	case r.atKey():
		return n, r.blockMapping(n)
	case r.at(token.SequenceEntryType):
		return n, r.blockList(n)
	case r.atScalar():
		n.text = r.next().Value
		if t.Type == token.NullType {
			n.kind = null
		}
		return n, nil
	}
	switch r.next(); {
	case t.Type == token.MappingStartType:
		return n, r.flowMapping(n)
	case t.Type == token.SequenceStartType:
		return n, r.flowList(n)
	case t.Type == token.LiteralType || t.Type == token.FoldedType:
		if r.accept(token.StringType) {
			n.text = r.last.Value
		}
		return n, nil
	case t.Type == token.TagType: // the field decides the type
		return r.value(owner)
	case t.Type == token.AnchorType && r.atScalar():
		return r.anchored(owner)
	case t.Type == token.AliasType:
		return r.alias(n.origin)
	}
	return nil, r.invalid(t, "%.60q cannot start a value: put the value in quotes", t.Value)
}

func (r *reader) anchored(owner *token.Token) (*node, error) {
	name, before := r.next().Value, r.size
	n, err := r.value(owner)
	r.anchors[name] = anchor{n, r.size - before}
	return n, err
}

func (r *reader) alias(origin string) (*node, error) {
	name := ""
	if r.atScalar() {
		name = r.next().Value
	}
	target, known := r.anchors[name]
	r.size += target.size
	switch {
	case !known:
		return nil, fault.Input("%s: *%.60s names no anchor: put a pattern that starts with * in quotes", origin, name)
	case r.size > maxBytes:
		return nil, fault.Input("%s: the config is over 1 MB once its aliases are expanded: use fewer", origin)
	}
	return target.value, nil
}

func (r *reader) blockList(n *node) error {
	n.kind = list
	for first := r.tokens[0]; r.at(token.SequenceEntryType) && r.inColumnOf(first); {
		item, err := r.value(r.next())
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (r *reader) blockMapping(n *node) error {
	n.kind = mapping
	seen := map[string]bool{}
	for first := r.tokens[0]; r.atKey() && r.inColumnOf(first); {
		if err := r.pair(n, seen, r.tokens[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) flowList(n *node) error {
	n.kind = list
	return r.flow(token.SequenceEndType, "]", func() error {
		item, err := r.value(nil)
		n.items = append(n.items, item)
		return err
	})
}

func (r *reader) flowMapping(n *node) error {
	n.kind = mapping
	seen := map[string]bool{}
	return r.flow(token.MappingEndType, "}", func() error {
		if !r.atScalar() {
			return r.invalid(r.next(), "%.60q cannot start a key: put the key in quotes", r.last.Value)
		}
		return r.pair(n, seen, nil)
	})
}

// flow reads entries that are separated by commas, up to a closing bracket.
func (r *reader) flow(end token.Type, bracket string, entry func() error) error {
	opening := r.last
	r.accept(token.CollectEntryType) // go-yaml allows a leading comma in braces, so configs may have one
	for !r.accept(end) {
		if len(r.tokens) == 0 {
			return r.invalid(opening, "%s has no closing %s", opening.Value, bracket)
		}
		if r.at(token.CollectEntryType) {
			return r.invalid(r.next(), "a comma has no item before it")
		}
		if err := entry(); err != nil {
			return err
		}
		if len(r.tokens) > 0 && !r.accept(token.CollectEntryType) && !r.at(end) {
			return r.invalid(r.next(), "a comma or %s must come before %.60q", bracket, r.last.Value)
		}
	}
	return nil
}

// pair adds a key and its value to a mapping. Within braces, a key alone has an empty value.
func (r *reader) pair(n *node, seen map[string]bool, owner *token.Token) (err error) {
	key, value := r.next(), &node{}
	switch {
	case len(key.Value) > maxKeyBytes:
		return r.invalid(key, "the key %.60q is over %d bytes long", key.Value, maxKeyBytes)
	case seen[key.Value]:
		return r.invalid(key, "the key %q is given twice", key.Value)
	case r.accept(token.MappingValueType):
		value, err = r.value(owner)
		if err != nil {
			return err
		}
	}
	seen[key.Value] = true
	atKey := *value
	atKey.origin = r.origin(key.Position.Line)
	n.keys, n.items = append(n.keys, key.Value), append(n.items, &atKey)
	return nil
}
