package config

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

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
		{repeat("a:\n-\n"), "", "over 5000 keys"},
		{numbered("%*[1]d:\n", 500), "", "nested more than"},
		{"a: " + strings.Repeat("[", 4000), "", "nested more than"},
		{"a: " + repeat("!t "), "", "nested more than"},
		{"a: " + repeat("&x "), "", "nested more than"},
		{repeat("? "), "", "c.yaml:1: settings are nested"},
		{repeat("a: "), "", "c.yaml:1: settings are nested"},
		{repeat("---\na: 1\n"), "", "over 5000 keys"},
		{numbered("k%d: 1\n", n), "", "c.yaml:5001: the config has over 5000 keys"},
		{numbered("k%d:\n", n), "", "c.yaml:5001: the config has over 5000 keys"},
		{"data:\n" + numbered("  k%d: 1\n", n), "", "over 5000 keys"},
		{"data: {" + numbered("k%d: 1, ", n) + "}", "", "c.yaml:1: data has 20000 keys"},
		{"custom:\n" + numbered("  k%d: {}\n", 1100), "", "custom has 1100 keys"},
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
	text := "data:\n  classes:\n" + numbered("  - <class %d>\n", MaxClasses) + "  remap: {" + numbered("%d: 1, ", labels) + "}\n"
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

func TestAConfigMayBeUTF16(t *testing.T) {
	text := "\xff\xfe" + strings.Join(strings.Split("seed: 7\r\n", ""), "\x00") + "\x00"
	if c, err := load(t, text); err != nil || c.Seed != 7 {
		t.Error(c, err)
	}
}
