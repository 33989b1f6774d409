package find

import (
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/csvtable"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// findColumns takes the columns with a field's name, or else with that name and suffixes:
// image_t1 and image_t2 are modalities. Those with file names in an example row come first.
func (m *manifest) findColumns(example csvtable.Row) error {
	taken := map[int]bool{}
	for i, field := range m.Fields {
		columns, suffixes := m.columnsOf(field, example, taken)
		m.columns[field.Name] = columns
		if columns == nil && (!field.Optional || i == 0) {
			return fault.Input("%s has no column %s: its first line must name the columns, and has %s",
				m.path, field.Name, strings.Join(m.header.Cells, ", "))
		}
		if len(suffixes) > 1 && !slices.Contains(suffixes, "") {
			if err := m.orderModalities(columns, suffixes); err != nil {
				return err
			}
		}
	}
	return nil
}

// isHeader reports whether a row has a title for a field, and no file.
func isHeader(row csvtable.Row, field dataset.Field) bool {
	return !slices.ContainsFunc(row.Cells, imageio.IsImageName) && slices.ContainsFunc(row.Cells, func(title string) bool {
		return !strings.Contains(title, "/") &&
			slices.ContainsFunc(field.Names(), func(name string) bool { return titleFit(title, name, true) < titleFits })
	})
}

// columnsOf takes the free columns that fit a field most closely, with the suffixes of their titles.
// Only images may have several.
func (m *manifest) columnsOf(field dataset.Field, example csvtable.Row, taken map[int]bool) (columns []int, suffixes []string) {
	for closeness := range titleFits {
		for _, name := range field.Names() {
			for column, title := range m.header.Cells {
				fits := titleFit(title, name, imageio.IsImageName(example.Cell(column))) == closeness
				if fits && !taken[column] && (columns == nil || field.Name == dataset.Images.Name) {
					_, suffix := cutSuffix(strings.ToLower(title))
					columns, suffixes = append(columns, column), append(suffixes, suffix)
					taken[column] = true
				}
			}
			if columns != nil {
				return columns, suffixes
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
	otherSuffix
	sameTitleWithoutFile
	titleFits // their number, which also stands for none
)

func titleFit(title, name string, hasFile bool) int {
	stem, suffix := cutSuffix(strings.ToLower(title))
	switch {
	case strings.EqualFold(title, name) && hasFile:
		return sameTitle
	case strings.EqualFold(title, name):
		return sameTitleWithoutFile
	case !hasFile || stem != strings.ToLower(name) || suffix == "":
		return titleFits
	case suffix == "path":
		return endsInPath
	case suffix == "file":
		return endsInFile
	}
	return otherSuffix
}

func (m *manifest) orderModalities(columns []int, suffixes []string) error {
	if len(m.Modalities) == 0 {
		m.Modalities = suffixes
	}
	if !slices.Equal(slices.Sorted(slices.Values(suffixes)), slices.Sorted(slices.Values(m.Modalities))) {
		return fault.Input("%s has columns for the modalities %v, but data.modalities is %v", m.path, suffixes, m.Modalities)
	}
	for i, column := range slices.Clone(columns) {
		columns[slices.Index(m.Modalities, suffixes[i])] = column
	}
	return nil
}
