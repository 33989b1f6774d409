package classtable

import (
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
)

// findHeader passes over a title and other lines without values. It gives -1 if there is no header.
func findHeader(rows []csvtable.Row) int {
	for i, row := range rows {
		if slices.ContainsFunc(row.Cells, csvtable.IsNumber) || slices.ContainsFunc(row.Cells, isColour) {
			break
		} else if columnsOf(row).complete() {
			return i
		}
	}
	return -1
}

// columnsOf knows the titles of 3D Slicer (LabelValue, Name, Color_R) and BIDS (index, name) among others.
func columnsOf(header csvtable.Row) columns {
	bare := strings.NewReplacer("_", "", "-", "", " ", "")
	header.Cells = slices.Clone(header.Cells)
	for i, title := range header.Cells {
		header.Cells[i] = bare.Replace(title)
	}
	// take gives a column to one part only. Earlier choices of titles come first.
	take := func(choices ...string) int {
		for _, titles := range choices {
			if column := header.Column(strings.Fields(titles)...); column >= 0 {
				header.Cells[column] = ""
				return column
			}
		}
		return -1
	}
	return columns{
		name:   take("name classname labelname", "class", "label"),
		value:  take("value labelvalue pixelvalue", "id label classid labelid", "index idx"),
		colour: take("colour color hex"),
		rgb:    [3]int{take("r red colorr"), take("g green colorg"), take("b blue colorb")},
	}
}

func underHeader(path string, header csvtable.Row, rows []csvtable.Row) (t Table, err error) {
	if len(rows) == 0 {
		return t, fault.Input("%s has no rows: each needs a value and a name", path)
	}
	columns := columnsOf(header)
	for _, cells := range rows {
		if cells.Width() > header.Width() {
			return t, fault.Input("%s:%d: %q is in no column of the header: put a name or a number that has a comma in quotes",
				path, cells.Line, cells.Cell(cells.Width()-1))
		}
		row, err := columns.read(path, cells)
		if err != nil {
			return t, err
		}
		t.Rows = append(t.Rows, row)
	}
	return t, nil
}
