package csvtable

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Notation is the decimal marks that a table may use. It decides whether 1,234 and 1.234 are above a thousand.
type Notation uint8

// The decimal marks.
const (
	Point Notation = 1 << iota
	Comma
)

// The spellings of a number with each decimal mark. Digits may be grouped by the other mark, a space or an apostrophe.
var (
	withPoint = spelling(`\.`, `,`)
	withComma = spelling(`,`, `\.`)
)

func spelling(decimal, group string) *regexp.Regexp {
	whole := `(?:\d+|[1-9]\d{0,2}(?:[` + group + ` '’\x{a0}\x{202f}]\d{3})+)`
	return regexp.MustCompile(`^'?([-+]?)(?:(` + whole + `)(?:` + decimal + `(\d*))?|` + decimal + `(\d+))([eE][-+]?\d+)?\s?(%?)$`)
}

// parseAs reads a finite number in one spelling.
func parseAs(spelling *regexp.Regexp, cell string) (float64, bool) {
	m := spelling.FindStringSubmatch(cell)
	if m == nil {
		return 0, false
	}
	whole := strings.Join(strings.FieldsFunc(m[2], func(r rune) bool { return r < '0' || r > '9' }), "")
	x, err := strconv.ParseFloat(m[1]+whole+"."+m[3]+m[4]+m[5], 64)
	if m[6] == "%" {
		x /= 100
	}
	return x, err == nil
}

// IsNumber reports whether a cell is a number in some notation.
func IsNumber(cell string) bool { return withPoint.MatchString(cell) || withComma.MatchString(cell) }

// SetNotation gives rows the decimal marks that their cells show beyond doubt. If those show none, 1.234 is
// still in doubt between semicolons, since spreadsheets choose them where the comma is the decimal mark.
func SetNotation(rows []Row, separator rune) {
	var shown Notation
	for _, row := range rows {
		for _, cell := range row.Cells {
			switch point, comma := withPoint.MatchString(cell), withComma.MatchString(cell); {
			case point && !comma:
				shown |= Point
			case comma && !point:
				shown |= Comma
			}
		}
	}
	if shown == 0 && separator == ';' {
		shown = Point | Comma
	}
	for i := range rows {
		rows[i].Notation = shown
	}
}

// readings are the values that a cell may have. There are two if its one mark may be decimal or may group thousands.
func (n Notation) readings(cell string) []float64 {
	point, isPoint := parseAs(withPoint, cell)
	comma, isComma := parseAs(withComma, cell)
	switch {
	case !isPoint && !isComma:
		return nil
	case !isPoint || isComma && n == Comma:
		return []float64{comma}
	case !isComma || point == comma || n == Point || n == 0 && !strings.Contains(cell, ","):
		return []float64{point}
	}
	return []float64{min(point, comma), max(point, comma)}
}

// Number reads a cell such as 1.5, 1,5, 1.50E+00, 150% or 1 234,5. An error begins with the cell.
func (n Notation) Number(cell string) (float64, error) {
	return only(cell, n.readings(cell), "a number, such as 2 or 0.5")
}

// Whole is [Notation.Number] for a whole number from 0, of at most the 15 digits that spreadsheets keep.
func (n Notation) Whole(cell string) (int, error) {
	readings := slices.DeleteFunc(n.readings(cell), func(x float64) bool { return x < 0 || x >= 1e15 || x != math.Trunc(x) })
	x, err := only(cell, readings, "a whole number from 0")
	return int(x), err
}

func only(cell string, readings []float64, wanted string) (float64, error) {
	switch len(readings) {
	case 0:
		return 0, fmt.Errorf("%q must be %s", cell, wanted)
	case 1:
		return readings[0], nil
	}
	small := strconv.FormatFloat(readings[0], 'f', -1, 64)
	if strings.Contains(small, ".") {
		small = strconv.FormatFloat(readings[0], 'f', 4, 64) // four decimals are no group of thousands
	}
	return 0, fmt.Errorf("%q may mean %v or %v: write %s or %[3]v", cell, readings[0], readings[1], small)
}
