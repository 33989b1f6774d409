package csvtable

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/textfile"
)

var examples = map[string][]Row{
	"":                                   nil,
	"image,label\na.png, b.png \n":       {{Line: 1, Cells: []string{"image", "label"}}, {Line: 2, Cells: []string{"a.png", "b.png"}}},
	"\ufeffa;b\r\n1,5;2\r\n":             {{Line: 1, Cells: []string{"a", "b"}}, {Line: 2, Cells: []string{"1,5", "2"}}},
	"\n\na\tb\r\t\rshort":                {{Line: 3, Cells: []string{"a", "b"}}, {Line: 5, Cells: []string{"short"}}},
	"a, \"b, c\"":                        {{Line: 1, Cells: []string{"a", "b, c"}}},
	"sep=;\na,b,c;d\n":                   {{Line: 2, Cells: []string{"a,b,c", "d"}}},
	"\"a,\"\"b\"\"\",\"c\nd\"\n,µm,\n,,": {{Line: 1, Cells: []string{`a,"b"`, "c\nd"}}, {Line: 3, Cells: []string{"", "µm", ""}}},
}

var mistakes = map[string]string{
	"a,b\n\"open": "line 2",
	"a\nb\"c":     "line 2",
	"a\x00,\x00":  "UTF-8",
}

func TestSpreadsheetDialects(t *testing.T) {
	for text, want := range examples {
		got, err := parse("t.csv", []byte(text))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Row{}, "Notation")); err != nil || diff != "" {
			t.Errorf("%q: %v %s", text, err, diff)
		}
	}
	for text, want := range mistakes {
		if _, err := parse("t.csv", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := parse("t.csv", []byte(text))
		if err != nil {
			if rows != nil || !errors.Is(err, fault.ErrInput) || !strings.HasPrefix(err.Error(), "t.csv") {
				t.Fatalf("%d rows, and an error that should blame the file: %v", len(rows), err)
			}
			return
		}
		unix, _ := textfile.Decode("t.csv", []byte(text)) // as parse just did
		if !utf8.ValidString(unix) {                      // after a byte order mark, such bytes are replaced
			return
		}
		checkRows(t, rows, strings.Split(unix, "\n"))

		for _, ending := range []string{"\n", "\r\n", "\r"} {
			again, err := parse("t.csv", []byte("\ufeff"+strings.ReplaceAll(unix, "\n", ending)))
			if diff := cmp.Diff(rows, again); err != nil || diff != "" {
				t.Fatalf("with a byte order mark and lines that end in %q: %v %s", ending, err, diff)
			}
		}
		for _, separator := range ",;\t" {
			checkRoundTrip(t, rows, separator)
		}
	})
}

// checkRows requires rows that are in order, trimmed and not blank, and that start on the lines that they name.
func checkRows(t *testing.T, rows []Row, lines []string) {
	previous := 0
	for _, row := range rows {
		if row.Line <= previous || row.Line > len(lines) || strings.Join(row.Cells, "") == "" {
			t.Fatalf("line %d of %d, after %d, has %q", row.Line, len(lines), previous, row.Cells)
		}
		previous = row.Line
		if slices.ContainsFunc(row.Cells, func(cell string) bool { return cell != strings.TrimSpace(cell) }) {
			t.Fatalf("%q is not trimmed", row.Cells)
		}
		line := lines[row.Line-1]
		if quoted := strings.Contains(line, `"`); !quoted && !strings.Contains(line, row.Cell(0)) {
			t.Fatalf("line %d is %q, not %q", row.Line, line, row.Cells)
		}
	}
}

// checkRoundTrip writes the rows under a header, from which the separator must be found.
func checkRoundTrip(t *testing.T, rows []Row, separator rune) {
	want := [][]string{{"a", "b"}}
	for _, row := range rows {
		want = append(want, row.Cells)
	}
	var text strings.Builder
	w := csv.NewWriter(&text)
	w.Comma = separator
	if err := w.WriteAll(want); err != nil {
		t.Fatal(err)
	}
	got, err := parse("t.csv", []byte(text.String()))
	if err != nil || !slices.EqualFunc(got, want, func(row Row, cells []string) bool { return slices.Equal(row.Cells, cells) }) {
		t.Fatalf("%q came back as %v: %v", text.String(), got, err)
	}
}
