package compat_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A list has facts, such as that a key exists, each with the tasks or commands that it holds for.
type list map[string][]string

func (l list) add(scope, format string, args ...any) {
	fact := fmt.Sprintf(format, args...)
	if !slices.Contains(l[fact], scope) {
		l[fact] = append(l[fact], scope)
	}
}

// String gives a line for each fact, with a tab before its scopes.
func (l list) String() string {
	var text strings.Builder
	for _, fact := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(&text, "%s\t%s\n", fact, strings.Join(slices.Sorted(slices.Values(l[fact])), " "))
	}
	return text.String()
}

// lost returns what a released list has, and this one lacks.
func (l list) lost(released string) list {
	lost := list{}
	for line := range strings.Lines(released) {
		fact, scopes, _ := strings.Cut(line, "\t")
		for scope := range strings.FieldsSeq(scopes) {
			if !slices.Contains(l[fact], scope) {
				lost.add(scope, "%s", fact)
			}
		}
	}
	return lost
}

// check fails unless the list has all that its file in testdata has.
func (l list) check(t *testing.T, name string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if lost := l.lost(string(read(path))); len(lost) > 0 {
		t.Errorf("%s promises what is now gone or changed:\n%s", path, lost)
	}
	if *record && !t.Failed() {
		Write(path, l.String())
	}
}

func TestAListMayOnlyGrow(t *testing.T) {
	released := list{"kept": {"a"}, "narrowed": {"a", "b"}, "removed": {"a"}}
	now := list{"kept": {"a", "b"}, "narrowed": {"a"}, "added": {"a"}}
	if got := now.lost(released.String()).String(); got != "narrowed\tb\nremoved\ta\n" {
		t.Errorf("lost:\n%s", got)
	}
}
