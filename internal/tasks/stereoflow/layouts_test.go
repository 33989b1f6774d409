package stereoflow

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestChairsSplitIsReadWholeOrRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for text, want := range map[string]string{
		"\ufeff2\r\n1\r\n":    "true false []",
		"1.0e+00\n2.0e+00\n1": "false true []",
		"split\n1\n2":         `chairs_split.txt:1: "split" must be 1 for training or 2`,
		"2":                   "has 1 lines, but there is a pair 00002",
		"":                    "is empty",
	} {
		testenv.Write("chairs_split.txt", text)
		var f dataset.Listing
		isVal := chairsSplit(&f, ".")
		marks := fmt.Sprint(isVal("00001"), isVal("00002"))
		if got := fmt.Sprint(marks, " ", f.Problems); !strings.Contains(got, want) {
			t.Errorf("%q gave %s", text, got)
		}
	}
}
