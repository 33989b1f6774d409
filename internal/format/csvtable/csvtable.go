// Package csvtable reads CSV and TSV files as spreadsheets save them.
package csvtable

import (
	"encoding/csv"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/textfile"
)

// A Row is the cells of a line that is not blank, without the space around them.
type Row struct {
	Line  int
	Cells []string
	// Notation is that of the whole table.
	Notation Notation
}

// Cell is "" for column -1, and beyond the end of a short row.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Width counts the cells up to the last that is not empty.
func (r Row) Width() int {
	n := len(r.Cells)
	for n > 0 && r.Cells[n-1] == "" {
		n--
	}
	return n
}

// Column finds the first cell of a header that is one of some lower-case titles, or gives -1.
func (r Row) Column(titles ...string) int {
	return slices.IndexFunc(r.Cells, func(title string) bool { return slices.Contains(titles, strings.ToLower(title)) })
}

const maxBytes = 256 << 20

// Read takes commas, semicolons or tabs, whichever the first line has most of.
func Read(path string) ([]Row, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fault.Unreadable(path, err)
	} else if len(content) > maxBytes {
		return nil, fault.Input("%s is too large for a table: the limit is %d MB", path, maxBytes>>20)
	}
	return parse(path, content)
}

// parse is [Read] for bytes. Messages call them by path.
func parse(path string, content []byte) ([]Row, error) {
	text, err := textfile.Decode(path, content)
	if err != nil {
		return nil, err
	}
	first := firstLine(text)
	return Split(path, text, slices.MaxFunc([]rune(",;\t"), func(a, b rune) int {
		return strings.Count(first, string(a)) - strings.Count(first, string(b))
	}))
}

func firstLine(text string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return first
}

// Split is [Read] for text whose separator is known.
func Split(path, text string, separator rune) (rows []Row, err error) {
	if first := firstLine(text); strings.HasPrefix(first, "sep=") { // a hint for Excel; lines keep their numbers
		text = strings.Replace(text, first, "", 1)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = -1
	reader.Comma = separator
	reader.TrimLeadingSpace = separator != '\t' // which would swallow empty cells
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			SetNotation(rows, separator)
			return rows, nil
		} else if err != nil {
			return nil, fault.Unreadable(path, err)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		line, _ := reader.FieldPos(0)
		if strings.Join(cells, "") != "" {
			rows = append(rows, Row{Line: line, Cells: cells})
		}
	}
}
