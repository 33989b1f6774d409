package writers

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/task"
)

// UpdateTable is [WriteTable], but keeps the other rows of an earlier table with the same columns.
func UpdateTable(path string, t task.Table) error {
	rows, _ := csvtable.Read(path) // there may be none
	if len(rows) == 0 || !slices.Equal(rows[0].Cells, texts(t.Corner, t.Columns)) {
		return WriteTable(path, t)
	}
	replaced := map[string]bool{}
	for _, name := range t.Rows {
		replaced[Text(name)] = true
	}
	for _, row := range rows[1:] {
		values := make([]float64, len(t.Columns))
		for i := range values {
			values[i], _ = strconv.ParseFloat(cmp.Or(row.Cell(1+i), "NaN"), 64) // it wrote them itself
		}
		if !replaced[row.Cell(0)] {
			t.Rows, t.Values = append(t.Rows, row.Cell(0)), append(t.Values, values)
		}
	}
	return WriteTable(path, t)
}
