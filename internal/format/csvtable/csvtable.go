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
)

// A Row is the cells of a line that is not blank, without the space around them.
type Row struct {
	Line  int
	Cells []string
}

// Cell is "" beyond the end of a short row.
func (r Row) Cell(column int) string {
	if column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

// Lookup is the cell in the first column that has one of some lower-case titles, or "".
func (r Row) Lookup(header Row, titles ...string) string {
	for column, title := range header.Cells {
		if slices.Contains(titles, strings.ToLower(title)) {
			return r.Cell(column)
		}
	}
	return ""
}

const maxBytes = 256 << 20

// Read takes commas, semicolons or tabs, whichever the first line has most of, and any line ending.
func Read(path string) ([]Row, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	return parse(path, content)
}

// parse is [Read] for bytes. Messages call them by path.
func parse(path string, content []byte) (rows []Row, err error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(content), "\ufeff"))
	if len(content) > maxBytes || strings.Contains(text, "\x00") {
		return nil, fault.Input("%s is not a CSV file in UTF-8 of at most %d MB: save it as one", path, maxBytes>>20)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if strings.HasPrefix(first, "sep=") { // a hint for Excel, which also has the separator; lines keep their numbers
		text = strings.Replace(text, first, "", 1)
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.FieldsPerRecord = -1
	reader.Comma = slices.MaxFunc([]rune(",;\t"), func(a, b rune) int {
		return strings.Count(first, string(a)) - strings.Count(first, string(b))
	})
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, fault.Unreadable(path, err)
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		line, _ := reader.FieldPos(0)
		if strings.Join(cells, "") != "" {
			rows = append(rows, Row{line, cells})
		}
	}
}
