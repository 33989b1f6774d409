package find

import (
	"fmt"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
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
	names, weights, width := 0, 1, 2
	if len(rows) > 0 && rows[0].Column("sample") >= 0 && rows[0].Column("weight") >= 0 {
		names, weights, width = rows[0].Column("sample"), rows[0].Column("weight"), rows[0].Width()
		rows = rows[1:]
	}
	if len(rows) == 0 {
		return fault.Input("%s has no rows: each needs a sample's name and its weight", path)
	}
	index, seen := indexSamples(s.Entries()), map[int]bool{}
	for _, row := range rows {
		cell := row.Cell(names)
		i, unknown := index.find(cell, row.Notation)
		switch weight, err := number(row, weights, width); {
		case unknown != nil:
			return fault.Input("%s:%d: %w", path, row.Line, unknown)
		case err != nil:
			return fault.Input("%s:%d: the weight %w", path, row.Line, err)
		case weight < 0 || weight > 1e12:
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

// A sampleIndex finds entries by their names, or by the numbers that a spreadsheet makes of names such as 007.
type sampleIndex struct {
	byName   map[string]int
	byNumber map[float64][]string
}

func indexSamples(entries []*dataset.Entry) sampleIndex {
	index := sampleIndex{map[string]int{}, map[float64][]string{}}
	for i, e := range entries {
		if _, seen := index.byName[e.ID]; seen {
			continue
		}
		index.byName[e.ID] = i
		if x, err := csvtable.Point.Number(e.ID); err == nil {
			index.byNumber[x] = append(index.byNumber[x], e.ID)
		}
	}
	return index
}

func (index sampleIndex) find(cell string, notation csvtable.Notation) (int, error) {
	names := []string{cell, strings.TrimPrefix(cell, "'")}
	if !csvtable.IsNumber(cell) {
		names = append(names, imageio.Stem(cell))
	}
	for _, name := range names {
		if i, ok := index.byName[name]; ok {
			return i, nil
		}
	}
	x, err := notation.Number(cell)
	switch alike := index.byNumber[x]; {
	case err != nil || alike == nil:
		return 0, fmt.Errorf("there is no sample %q (a header must be one line, with the columns sample and weight)", cell)
	case len(alike) > 1:
		return 0, fmt.Errorf("%q may be any of the samples %s: write the name as it is", cell, fault.List(alike))
	default:
		return index.byName[alike[0]], nil
	}
}
