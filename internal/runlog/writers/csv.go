package writers

import (
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/task"
)

// Text escapes a cell against CSV injection, so that a spreadsheet does not run it as a formula.
func Text(cell string) string {
	if cell != "" && strings.ContainsAny(cell[:1], "=+-@\t\r") {
		return "'" + cell
	}
	return cell
}

// number leaves the cell of an undefined value empty.
func number(x float64) string {
	if !tensor.Finite(x) {
		return ""
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// Samples streams a CSV file with a row of metrics for each sample.
type Samples struct {
	file    *os.File
	out     *csv.Writer
	columns []string
}

// CreateSamples creates the file and its folder.
func CreateSamples(path string) (*Samples, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	return &Samples{file: file, out: csv.NewWriter(file)}, err
}

// Write adds a row. The first one decides the columns.
func (s *Samples) Write(id string, metrics task.Figures) error { return s.write(id, metrics, nil, nil) }

// WriteWithSplit is [Samples.Write] for a file that has the sample's split as its last column.
func (s *Samples) WriteWithSplit(id, split string, metrics task.Figures) error {
	return s.write(id, metrics, []string{"split"}, []string{Text(split)})
}

func (s *Samples) write(id string, metrics task.Figures, titles, cells []string) error {
	if s.columns == nil {
		s.columns = slices.Sorted(maps.Keys(metrics))
		if err := s.out.Write(append(texts("sample", s.columns), titles...)); err != nil {
			return err
		}
	}
	row := []string{Text(id)}
	for _, name := range s.columns {
		row = append(row, number(metrics[name]))
	}
	return s.out.Write(append(row, cells...))
}

// Close finishes the file.
func (s *Samples) Close() error {
	s.out.Flush()
	return errors.Join(s.out.Error(), s.file.Close())
}

func texts(first string, rest []string) []string {
	row := []string{Text(first)}
	for _, cell := range rest {
		row = append(row, Text(cell))
	}
	return row
}

// WriteTable writes a table as CSV.
func WriteTable(path string, t task.Table) error {
	rows := [][]string{texts(t.Corner, t.Columns)}
	for i, values := range t.Values {
		row := []string{Text(t.Rows[i])}
		for _, x := range values {
			row = append(row, number(x))
		}
		rows = append(rows, row)
	}
	return atomicfile.Publish(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}
