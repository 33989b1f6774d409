package camera

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/textfile"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

const maxBytes = 64 << 20

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxBytes) {
		return nil, fault.Input("%s is not an ordinary file of at most %d MB", path, maxBytes>>20)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	return content, nil
}

// A line is numbers, after any key that ends in a colon or an equals sign.
type line struct {
	number int
	key    string
	values []float64 // nil unless all are finite numbers
}

// A text is the lines of a file that are neither blank nor comments.
type text struct {
	path  string
	lines []line
}

func readText(path string) (text, error) {
	content, err := textfile.Read(path)
	t, number := text{path: path}, 0
	for rest := range strings.Lines(content) {
		number++
		rest, _, _ = strings.Cut(rest, "#")
		if strings.TrimSpace(rest) == "" {
			continue
		}
		l := line{number: number}
		if end := strings.IndexAny(rest, ":="); end >= 0 {
			l.key = strings.TrimSpace(rest[:end])
			rest = rest[end+1:]
		}
		l.values = numbers(rest)
		t.lines = append(t.lines, l)
	}
	return t, err
}

// Commas are decimal if a line has no point, and each stands alone within a number. Otherwise they separate numbers.
var separatingComma = regexp.MustCompile(`\.|(^|\D),|,(\D|$)|,[-+\deE]*,`)

func numbers(s string) (values []float64) {
	if strings.Contains(s, ",") && !separatingComma.MatchString(s) {
		s = strings.ReplaceAll(s, ",", ".")
	}
	for word := range strings.FieldsFuncSeq(s, func(r rune) bool { return strings.ContainsRune(" \t\n,;[]\"", r) }) {
		v, err := strconv.ParseFloat(word, 64)
		if err != nil || !tensor.Finite(float32(v)) {
			return nil
		}
		values = append(values, v)
	}
	return values
}

// find returns the numbers that follow a key, or those of every line that has none.
func (t text) find(key string) (values []float64) {
	for _, l := range t.lines {
		if l.key == key {
			values = append(values, l.values...)
		}
	}
	return values
}

func (t text) has(key string) bool {
	return slices.ContainsFunc(t.lines, func(l line) bool { return l.key == key })
}

// optional gives one number, or nil if no line has the key.
func (t text) optional(key string) ([]float64, error) {
	if !t.has(key) {
		return nil, nil
	}
	return t.need(key, 1)
}

func (t text) need(key string, count int) ([]float64, error) {
	values := t.find(key)
	if len(values) != count {
		return nil, fault.Input("%s has %d numbers for %s: give it %d", t.path, len(values), key, count)
	}
	return values, nil
}
