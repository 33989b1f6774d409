package find

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// applySampleWeights applies data.sample_weights. Its columns are those headed sample and weight, or else the first two.
func (s builder) applySampleWeights(path string) error {
	if path == "" {
		return nil
	}
	rows, err := csvtable.Read(path)
	if err != nil {
		return err
	}
	names, weights := 0, 1
	if len(rows) > 0 {
		column := func(title string) int {
			return slices.IndexFunc(rows[0].Cells, func(cell string) bool { return strings.EqualFold(cell, title) })
		}
		if column("sample") >= 0 && column("weight") >= 0 {
			names, weights, rows = column("sample"), column("weight"), rows[1:]
		}
	}
	if len(rows) == 0 {
		return fault.Input("%s has no rows: each needs a sample's name and its weight", path)
	}
	index, seen := map[string]int{}, map[int]bool{}
	for i, e := range slices.Backward(s.Entries()) {
		index[e.ID] = i
	}
	for _, row := range rows {
		cell, i, known := row.Cell(names), 0, false
		for _, name := range []string{imageio.Stem(cell), strings.TrimPrefix(cell, "'"), cell} {
			if at, ok := index[name]; ok {
				i, known = at, true
			}
		}
		switch weight, err := strconv.ParseFloat(row.Cell(weights), 64); {
		case !known:
			return fault.Input("%s:%d: there is no sample %q (a header must be one line, with the columns sample and weight)",
				path, row.Line, cell)
		case err != nil || !(weight >= 0 && weight <= 1e12):
			return fault.Input("%s:%d: the weight %q must be a number from 0 to 1e12, such as 1.5",
				path, row.Line, row.Cell(weights))
		case seen[i]:
			return fault.Input("%s:%d: %q has a weight already: keep one row", path, row.Line, cell)
		case i < len(s.Weights): // a validation sample needs none
			s.Weights[i], seen[i] = s.Weights[i]*weight, true
		}
	}
	return nil
}
