package find

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestWeightsAsSpreadsheetsSaveThem(t *testing.T) {
	want := []float64{1.5, 1, 0}
	for text, good := range map[string]bool{
		"a,1.5\n-c,0": true,
		"\ufeffSample;Weight\r\na.png;1.5\r\n'-c;0\r\n": true,
		"weight\tnote\tsample\r1.5\t\ta\r0\tx\t-c":      true,
		"sample,weight,\n a , 1.5,\n,,\n  \n-c,0,\n":    true,
		"":                                  false,
		"sample,weight\n":                   false,
		"sample;weight\na;1,5\n-c;0,00E+00": true,
		"sample,weight\na,150%\n-c,00":      true,
		"sample,weight\na,1,5":              false,
		"a,1,5":                             false,
		"a;1.500":                           false,
		"a,1\na,2":                          false,
		"a,NaN":                             false,
		"a\x00,\x001\x00":                   false,
	} {
		s := builder{&dataset.Sets{}}
		s.addTraining([]*dataset.Entry{{ID: "a"}, {ID: "b"}, {ID: "-c"}}, 1, 1)
		path := filepath.Join(t.TempDir(), "weights.csv")
		testenv.Check(os.WriteFile(path, []byte(text), 0o666))
		if err := s.applySampleWeights(path); (err == nil) != good || good && !slices.Equal(s.Weights, want) {
			t.Errorf("%q gave %v, %v", text, s.Weights, err)
		}
	}
}

func TestNamesThatASpreadsheetTookForNumbers(t *testing.T) {
	index := indexSamples([]*dataset.Entry{{ID: "1"}, {ID: "010"}, {ID: "007"}, {ID: "07"}})
	const refused = -1
	for cell, want := range map[string]int{"1.0": 0, "1.png": 0, "10": 1, "1.00E+01": 1, "07": 3, "7": refused, "1.5": refused} {
		if got, err := index.find(cell, 0); (err != nil) != (want == refused) || err == nil && got != want {
			t.Errorf("%s gave %d, %v", cell, got, err)
		}
	}
}
