package config

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/stipple-ml/stipple/internal/base/fault"
)

// numbered repeats a format with each number below n.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// allocated is the bytes that some work allocates, which grow as its time does.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

const bytesPerByte = 1000 // what loading may allocate

func TestDeepAndWideConfigsAreRefusedCheaply(t *testing.T) {
	const n = 20000
	repeat := func(text string) string { return strings.Repeat(text, n) }
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, override, want string }{
		{"a:\n" + repeat("- ") + "x", "", "c.yaml:2: settings are nested more than 50 deep"},
		{repeat("a:\n-\n"), "", "c.yaml:51: settings are nested"},
		{numbered("%*[1]d:\n", 500), "", "nested more than"},
		{"a: " + strings.Repeat("[", 4000), "", "nested more than"},
		{"a: " + repeat("!t "), "", "nested more than"},
		{"a: " + repeat("&x "), "", "nested more than"},
		{repeat("? "), "", "c.yaml:1: not valid YAML"},
		{repeat("a: "), "", "c.yaml:1: not valid YAML"},
		{repeat("---\na: 1\n"), "", "several YAML documents"},
		{numbered("k%d: 1\n", n), "", `c.yaml:1: unknown key "k0"`},
		{numbered("k%d:\n", n), "", `c.yaml:1: unknown key "k0"`},
		{"data:\n" + numbered("  k%d: 1\n", n), "", "c.yaml:1: data has 20000 keys"},
		{"custom:\n" + numbered("  k%d: {}\n", 4000), "", "custom has 4000 keys"},
		{repeat("k") + ": [" + repeat("1,") + "]", "", "over 1024 bytes long"},
		{"a: [" + strings.Repeat("1,", 500000) + "]", "", "131072 commas"},
		{laughs, "", "once its aliases are expanded"},
		{"optim: {groups: [&g {params: '" + repeat("a,") + "a'}" + repeat(", *g") + "]}", "", "once its aliases are expanded"},
		{"a: " + repeat("<"), "", "c.yaml:1: the line has over 256"},
		{"\na: \"" + repeat("\t") + "x\"", "", "c.yaml:2: the line has over 256"},
		{"data: {crop: [" + repeat("1,") + "]}", "", "must have from 1 to 3 items"},
		{"", "data.crop=" + repeat("1,"), "must have from 1 to 3 items"},
		{"", repeat("a.") + "a=1", "too long for a key"},
		{"", "model." + repeat("a") + "=1", "too long for a key"},
		{"", numbered("data.remap.%d=1 ", n), "at most 1024"},
	} {
		var err error
		bytes := allocated(func() { _, err = load(t, c.text, strings.Fields(c.override)...) })
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) || bytes > bytesPerByte*len(c.text+c.override) {
			t.Errorf("%.40q %.40s: %d MB, and %.200v, want %s", c.text, c.override, bytes>>20, err, c.want)
		}
	}
}

func TestLargeTablesLoadCheaply(t *testing.T) {
	const labels = 20000
	text := "data:\n  classes:\n" + numbered("  - <class %d>\n", MaxClasses) + "  remap:\n" + numbered("    %d: 1\n", labels)
	for range 2 { // as a person writes it, and as a model stores it
		var c *Config
		var err error
		bytes := allocated(func() { c, err = load(t, text) })
		if err != nil || len(c.Data.Classes) != MaxClasses || len(c.Data.Remap) != labels || bytes > bytesPerByte*len(text) {
			t.Fatalf("%d MB: %v", bytes>>20, err)
		}
		text = c.ModelYAML()
	}
}

// outline writes a tree with the line of each key.
func (n *node) outline() string {
	if n.kind == null || n.kind == scalar {
		return map[kind]string{null: "null", scalar: fmt.Sprintf("%q", n.text)}[n.kind]
	}
	var items []string
	for i, item := range n.items {
		if n.kind == mapping {
			items = append(items, fmt.Sprintf("%q%s", n.keys[i], item.origin))
		}
		items = append(items, item.outline())
	}
	return fmt.Sprint(n.kind, items)
}

// libraryOutline is [node.outline] for go-yaml's tree. It marks what no config may hold.
func libraryOutline(n ast.Node, anchors map[string]string) string {
	var items []string
	switch n := n.(type) {
	case *ast.NullNode:
		return "null"
	case *ast.LiteralNode:
		return fmt.Sprintf("%q", n.Value.Value)
	case *ast.TagNode:
		if n.Value.Type() != ast.SequenceType && n.Value.GetToken().Position.Line != n.Start.Position.Line {
			return unusable // the library gives a tag the next line, however that is indented
		}
		return libraryOutline(n.Value, anchors)
	case *ast.AnchorNode:
		anchors[n.Name.GetToken().Value] = libraryOutline(n.Value, anchors)
		return anchors[n.Name.GetToken().Value]
	case *ast.AliasNode:
		if target, known := anchors[n.Value.GetToken().Value]; known {
			return target
		}
		return unusable
	case *ast.SequenceNode:
		for _, item := range n.Values {
			items = append(items, libraryOutline(item, anchors))
		}
		return fmt.Sprint(list, items)
	case *ast.MappingNode:
		for _, pair := range n.Values {
			key := pair.Key.GetToken()
			if strings.ContainsAny(key.Value, "?&*!|>") {
				return unusable
			}
			items = append(items, fmt.Sprintf("%q:%d", key.Value, key.Position.Line), libraryOutline(pair.Value, anchors))
		}
		return fmt.Sprint(mapping, items)
	}
	return fmt.Sprintf("%q", n.GetToken().Value)
}

const unusable = "UNUSABLE"

const everyForm = `plain: two words # and a comment
  
"quoted": ['it''s', "a\tb", ~, 0x1F, 1e-3, .inf, true]
tight: {255:1,3:[1,2], bare, empty: }
section: &shared
  list:
  - a
  -
  - - 1
    - 2
  - k: 1
    l:
      m: !!str 5
  empty:
again: *shared
tuple: !!python/tuple
- &one 1
- *one
long: [
  1,
  {a: b},
]
wrapped: one
  two
block: |
  text
folded: >-
  more
  text
last:
`

// The library's parser is the oracle: what it reads, with a few characters changed at random, must be read alike.
func TestParsingAgreesWithTheLibrary(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 1000 {
		text := []string{everyForm, everything[strings.Index(everything, "data:"):]}[round%2]
		for range min(round/2, 2) {
			at := random.IntN(len(text))
			insertions := []string{"", "", " ", "  ", "\n", "\t", "-", "- ", ":", ": ", ",", "#", "x"}
			text = text[:at] + insertions[random.IntN(len(insertions))] + text[at+random.IntN(2):]
		}
		text = "%YAML 1.2\n---\n" + text
		got, err := (&reader{lines: true}).parse([]byte(text))
		file, refusal := parser.ParseBytes([]byte(text), 0)
		if refusal != nil || file.Docs[len(file.Docs)-1].Body == nil {
			continue
		}
		want := libraryOutline(file.Docs[len(file.Docs)-1].Body, map[string]string{})
		if strings.Contains(want, unusable) || len(file.Docs) > 2 {
			continue
		}
		compared++
		if err != nil {
			t.Fatalf("%v, in\n%s", err, text)
		} else if got.outline() != want {
			t.Fatalf("%s\ngives\n%s\nwant\n%s", text, got.outline(), want)
		}
	}
	if compared < 300 {
		t.Errorf("only %d texts were compared", compared)
	}
}

func TestSyntaxErrorsNameTheirLine(t *testing.T) {
	for _, second := range []string{"  seed: 1", "a: b: c", "a: - b", "a: [1,\n", "a: [1,,2]", "a: {[1]: 2}", "a: [1} ", "a: 'open", "a: @x", "\tb: 1", "}"} {
		if _, err := load(t, "task: [x]\n"+second); err == nil || !strings.Contains(err.Error(), "c.yaml:2: not valid YAML") {
			t.Errorf("%q: %v", second, err)
		}
	}
}
