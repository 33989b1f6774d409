package csvtable

import (
	"fmt"
	"strings"
	"testing"
)

// Each table is one line, whose first cell is read.
func TestNumbersAsSpreadsheetsWriteThem(t *testing.T) {
	for line, want := range map[string]string{
		"1.0": "1", "1,0;": "1", "1.00E+00": "1", "1,50E+01;": "15", "01": "1", `"1"`: "1", "'01": "1", "+2": "2", "-.5": "-0.5",
		"50%": "0.5", "0,125;": "0.125", `"1,234.5"`: "1234.5", "1.234,5;;": "1234.5", "1\u00a0234,5;": "1234.5", "1'234": "1234",
		"1.234": "1.234", "1.234;0.5": "1.234", "1.234;0,5;": "1234", "1,234;0,5;;": "1.234", `"1,234",0.5`: "1234",
		"1.000;":         `"1.000" may mean 1 or 1000: write 1 or 1000`,
		`"1,234"`:        `"1,234" may mean 1.234 or 1234: write 1.2340 or 1234`,
		"1.234;0.5;0,5;": "may mean",
		"NaN":            "must be a number", "inf": "must be", "0x10": "must be", "1_0": "must be", "1e999": "must be", "1.2.3": "must be",
	} {
		separator := ','
		if strings.Contains(line, ";") {
			separator = ';'
		}
		rows, err := Split("t.csv", line, separator)
		if err != nil {
			t.Fatal(err)
		}
		x, err := rows[0].Notation.Number(rows[0].Cell(0))
		if err == nil && fmt.Sprint(x) != want || err != nil && (!strings.Contains(want, "m") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gave %v, %v, want %s", line, x, err, want)
		}
	}
}

func TestWholeNumbers(t *testing.T) {
	const refused = -1
	for cell, want := range map[string]int{"17,0": 17, "1.7E+01": 17, "1,002": 1002, "1,000": refused, "1.5": refused, "-1": refused} {
		if got, err := Notation(0).Whole(cell); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%s gave %d, %v", cell, got, err)
		}
	}
}
