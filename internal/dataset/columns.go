package dataset

import (
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// findColumns takes the columns with a field's name, or else with that name and endings:
// image_t1 and image_t2 are modalities. Those with file names in an example row come first.
func (m *manifest) findColumns(example csvtable.Row) error {
	taken := map[int]bool{}
	for _, field := range m.Fields {
		columns, endings := m.columnsOf(field, example, taken)
		m.columns[field.Name] = columns
		if columns == nil && !field.Optional {
			return fault.Input("%s has no column %s: its first line has %s", m.path, field.Name, strings.Join(m.titles, ", "))
		}
		if len(endings) > 1 && !slices.Contains(endings, "") {
			if err := m.orderModalities(columns, endings); err != nil {
				return err
			}
		}
	}
	return nil
}

// columnsOf takes the free columns that fit a field most closely, with the endings of their titles.
// Only images may have several.
func (m *manifest) columnsOf(field Field, example csvtable.Row, taken map[int]bool) (columns []int, endings []string) {
	for closeness := range titleFits {
		for _, name := range field.names() {
			for column, title := range m.titles {
				fits := titleFit(title, name, imageio.IsImageName(example.Cell(column))) == closeness
				if fits && !taken[column] && (columns == nil || field.Name == Images.Name) {
					_, ending := cutEnding(strings.ToLower(title))
					columns, endings = append(columns, column), append(endings, ending)
					taken[column] = true
				}
			}
			if columns != nil {
				return columns, endings
			}
		}
	}
	return nil, nil
}

// The ways in which a column's title can fit a field's name, the closest first.
const (
	sameTitle = iota
	endsInPath
	endsInFile
	otherEnding
	sameTitleWithoutFile
	titleFits // their number, which also stands for none
)

func titleFit(title, name string, hasFile bool) int {
	stem, ending := cutEnding(strings.ToLower(title))
	switch {
	case strings.EqualFold(title, name) && hasFile:
		return sameTitle
	case strings.EqualFold(title, name):
		return sameTitleWithoutFile
	case !hasFile || stem != strings.ToLower(name) || ending == "":
		return titleFits
	case ending == "path":
		return endsInPath
	case ending == "file":
		return endsInFile
	}
	return otherEnding
}

func (m *manifest) orderModalities(columns []int, endings []string) error {
	if len(m.Modalities) == 0 {
		m.Modalities = endings
	}
	if !slices.Equal(slices.Sorted(slices.Values(endings)), slices.Sorted(slices.Values(m.Modalities))) {
		return fault.Input("%s has columns for the modalities %v, but data.modalities is %v", m.path, endings, m.Modalities)
	}
	for i, column := range slices.Clone(columns) {
		columns[slices.Index(m.Modalities, endings[i])] = column
	}
	return nil
}
