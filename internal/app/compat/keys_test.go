package compat_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A schema is the part of JSON Schema that docs/stipple.schema.json uses.
type schema struct {
	Type                 any // a name, or a list of them
	Const                string
	Required             []string
	Enum                 []any
	Properties           map[string]*schema
	AdditionalProperties json.RawMessage // false, or the schema of a map's values
	Items, If, Then      *schema
	AllOf, AnyOf         []*schema
}

// readSchema relies on package configdoc, whose tests tie the file to the parser.
func readSchema() (root *schema) {
	Check(json.Unmarshal(read(*source, "docs", "stipple.schema.json"), &root))
	return root
}

// cases returns the parts that apply for each value of a key, such as task.
func (s *schema) cases(key string) map[string]*schema {
	cases := map[string]*schema{}
	for _, part := range s.AllOf {
		cases[part.If.Properties[key].Const] = part.Then
	}
	return cases
}

func TestConfigKeysStay(t *testing.T) {
	root, l := readSchema(), list{}
	for task, own := range root.cases("task") {
		root.addKeys(l, task, "")
		own.addKeys(l, task, "")
		for name, model := range own.Properties["model"].cases("name") {
			model.addKeys(l, task+"/"+name, "model")
		}
	}
	// A key that has come to take any string still takes its old choices.
	for fact := range l.lost(string(read("testdata", "keys.txt"))) {
		key, choice, _ := strings.Cut(fact, " takes ")
		if !strings.HasPrefix(choice, "type ") {
			for _, scope := range l[key+" takes type string"] {
				l.add(scope, "%s", fact)
			}
		}
	}
	l.check(t, "keys.txt")
}

// addKeys lists the types and the choices that a key takes, and likewise for the keys within it.
func (s *schema) addKeys(l list, scope, key string) {
	types, isList := s.Type.([]any)
	if !isList && s.Type != nil {
		types = []any{s.Type}
	}
	for _, name := range types {
		if name != "null" && key != "" { // every key takes null
			l.add(scope, "%s takes type %s", key, name)
		}
		if name == "number" {
			l.add(scope, "%s takes type integer", key)
		}
	}
	for _, choice := range s.Enum {
		l.add(scope, "%s takes %v", key, choice)
	}
	for _, form := range s.AnyOf {
		form.addKeys(l, scope, key)
	}
	for name, property := range s.Properties {
		property.addKeys(l, scope, strings.TrimPrefix(key+"."+name, "."))
	}
	if s.Items != nil {
		s.Items.addKeys(l, scope, key+"[]")
	}
	var values schema
	if json.Unmarshal(s.AdditionalProperties, &values) == nil {
		values.addKeys(l, scope, key+".*")
	}
}
