package classtable

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
)

var (
	word            = regexp.MustCompile(`"(?:[^"]|"")*"|\S+`)
	trailingComment = regexp.MustCompile(`\s#(\s[^"]*)?$`)
	// CamVid has spaces within its colour, and a tab after it.
	spacedColour = regexp.MustCompile(`^"?(\d+) (\d+) (\d+)"?\t`)
	// A line that only tabs divide has no run of spaces, and no space between numbers.
	spaced = regexp.MustCompile(`  |(^|\s)[\d.,]+ [\d.,]+(\s|$)|^[\d.,]+ `)
)

// splitWords splits lines at spaces and tabs. A word keeps its quotes unless it is a number. On a line that
// only tabs divide, text gets quotes, which say that it is a whole name.
func splitWords(text string) (rows []csvtable.Row) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(trailingComment.ReplaceAllString(line, ""))
		line = spacedColour.ReplaceAllString(line, "$1\t$2\t$3\t")
		words, byTabs := word.FindAllString(line, -1), strings.Contains(line, "\t") && !spaced.MatchString(line)
		if byTabs {
			words = strings.FieldsFunc(line, func(r rune) bool { return r == '\t' })
		}
		for k, w := range words {
			if bare := unquote(strings.TrimSpace(w)); csvtable.IsNumber(bare) || isColour(bare) {
				words[k] = bare
			} else if byTabs {
				words[k] = `"` + bare + `"`
			}
		}
		if strings.Trim(line, ",; \t") != "" && !strings.HasPrefix(line, "sep=") {
			rows = append(rows, csvtable.Row{Line: i + 1, Cells: words})
		}
	}
	csvtable.SetNotation(rows, ' ')
	return rows
}

func isQuoted(word string) bool {
	return len(word) > 1 && strings.HasPrefix(word, `"`) && strings.HasSuffix(word, `"`)
}

func unquote(word string) string {
	if !isQuoted(word) {
		return word
	}
	return strings.ReplaceAll(word[1:len(word)-1], `""`, `"`)
}

// joinNames makes one cell of the words of each name. It gives the rows even if it is in doubt about where names end.
func joinNames(path string, lines []csvtable.Row) (rows []csvtable.Row, err error) {
	var open []csvtable.Row // an id, a name without quotes, and any numbers
	for _, row := range lines {
		letters := kinds(row)
		begin, end := strings.Index(letters, "t"), strings.LastIndex(letters, "t")+1
		if begin < 0 || isQuoted(row.Cells[begin]) {
			rows = append(rows, withName(row, 0, 0))
			continue
		}
		switch after := len(letters) - end; {
		case begin > 1: // the name is last
			end = len(letters)
		case begin == 0 && (after == 2 || after == 4): // "rib 1" and an id or a colour
			end++
		case begin == 1:
			open = append(open, withName(row, begin, end))
			if letters[end:] == "n" { // an id and "rib 1"
				end++
			}
		}
		rows = append(rows, withName(row, begin, end))
	}
	return rows, checkNameEnds(path, open)
}

// withName joins some cells, if any, and unquotes the others.
func withName(row csvtable.Row, begin, end int) csvtable.Row {
	row.Cells = slices.Clone(row.Cells)
	if begin < end {
		row.Cells = slices.Replace(row.Cells, begin, end, strings.Join(row.Cells[begin:end], " "))
	}
	for i, cell := range row.Cells {
		row.Cells[i] = unquote(cell)
	}
	return row
}

// checkNameEnds refuses numbers after a name that may or may not be a part of it. Each row is an id, a name and those numbers.
func checkNameEnds(path string, rows []csvtable.Row) error {
	ambiguous := func(row csvtable.Row) error {
		return fault.Input("%s:%d: %s may belong to the name %q, or be a column of its own: put the names in quotes",
			path, row.Line, row.Cell(2), row.Cell(1))
	}
	const rgb, rgba = 5, 6 // cells
	var coloured, numbered []csvtable.Row
	names := map[string]bool{}
	for _, row := range rows {
		names[row.Cell(1)] = true
		if row.Width() >= rgb {
			coloured = append(coloured, row)
		} else if kinds(row) == "ntn" {
			numbered = append(numbered, row)
		}
	}
	repeats := len(names) < len(rows)
	if coloured != nil {
		byWidth := func(a, b csvtable.Row) int { return cmp.Compare(a.Width(), b.Width()) }
		if widest := slices.MaxFunc(coloured, byWidth); byWidth(widest, slices.MinFunc(coloured, byWidth)) > 0 ||
			widest.Width() > rgba && repeats {
			return ambiguous(widest)
		}
	}
	// Names end in numbers to tell them apart. If all differ anyway, the numbers may be other ids, as in the AAL atlas.
	if len(numbered) > 1 && len(numbered) == len(rows) && !repeats {
		return ambiguous(numbered[0])
	}
	return nil
}
