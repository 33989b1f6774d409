package classtable

import (
	"regexp"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
)

// A form is a kind of table that has no header.
type form struct {
	title string
	cells *regexp.Regexp // a letter for each: n is a number, c a colour such as #ff8000, and t other text
	columns
}

var forms = []*form{
	// FreeSurfer and 3D Slicer. A fifth number is FreeSurfer's tissue type.
	{"id name [r g b a]", regexp.MustCompile(`^nt(c|n{3,5})?$`), columns{1, 0, 2, [3]int{2, 3, 4}}},
	// ITK-SNAP, where a name may be a number
	{`id r g b a visible mesh "name"`, regexp.MustCompile(`^n{7}.$`), columns{7, 0, -1, [3]int{1, 2, 3}}},
	// FSLeyes, whose colours are from 0 to 1
	{"id r g b name", regexp.MustCompile(`^n{4}t$`), columns{4, 0, -1, noRGB}},
	// CamVid
	{"r g b name", regexp.MustCompile(`^n{3}t$`), columns{3, -1, -1, [3]int{0, 1, 2}}},
	{"name id", regexp.MustCompile(`^t[nc]$`), columns{0, 1, -1, noRGB}},
	{"name r g b", regexp.MustCompile(`^tn{3}$`), columns{0, -1, -1, [3]int{1, 2, 3}}},
}

func formNames() string {
	var names []string
	for _, f := range forms {
		names = append(names, f.title)
	}
	return strings.Join(names, "; or ")
}

// kinds has a letter for each cell, as in [form].
func kinds(row csvtable.Row) string {
	letters := make([]byte, row.Width())
	for i := range letters {
		switch cell := row.Cells[i]; {
		case csvtable.IsNumber(cell):
			letters[i] = 'n'
		case isColour(cell):
			letters[i] = 'c'
		default:
			letters[i] = 't'
		}
	}
	return string(letters)
}

// unsplit matches a name that has a separator in it where the line was split by another: at an end, or beside a number.
var unsplit = regexp.MustCompile(`^[,;]|[,;]$|^[-:=|] |^"?\d[\d.]*"?\s*[,;]|[,;]\s*\d+\s*[,;]`)

// formOf is nil for a row that fits none.
func formOf(row csvtable.Row) *form {
	letters := kinds(row)
	for _, f := range forms {
		if f.cells.MatchString(letters) && (f.name > 1 || !unsplit.MatchString(row.Cell(f.name))) {
			return f
		}
	}
	return nil
}

// withoutHeader requires every row to have the form of the first.
func withoutHeader(path string, rows []csvtable.Row) (Table, error) {
	t, f := Table{Lookup: true}, formOf(rows[0])
	for _, cells := range rows {
		if formOf(cells) != f {
			return t, fault.Input("%s:%d: %.80q is not %s, as line %d is: correct it, or start it with # to leave it out",
				path, cells.Line, strings.Join(cells.Cells, " "), f.title, rows[0].Line)
		}
		row, err := f.read(path, cells)
		if err != nil {
			return t, err
		}
		t.Rows = append(t.Rows, row)
	}
	return t, nil
}
