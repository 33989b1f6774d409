package find

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestManifestsAndSplitFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const left, right = "d/image_02/data/0000000005.png", "d/image_03/data/0000000005.png"
	for _, name := range []string{"a.png", "b c.png", left, right} {
		testenv.Write(name, "")
	}
	for text, want := range map[string]string{
		"image;scale;group\na.png;2,56E+02;07\nb c.png;0,5;7,0": "[a.png] 256 07, [b c.png] 0.5 07",
		"Image\tScale\na.png\t1,000.0":                          "[a.png] 1000",
		"image;scale\na.png;1.000":                              `m.txt:2: the scale "1.000" may mean 1 or 1000`,
		"image,scale\na.png,25,5":                               `m.txt:2: the scale "25,5" may be one number`,
		"a.png 7\nb c.png depth.png":                            "[a.png] 0 , [b c.png] 0",
		"d 5 l":                                                 left,
		"d\t5.0\tR":                                             right,
		"d 5 x":                                                 `m.txt:1: the side "x" must be l or r`,
		"d 5.5 l":                                               `the frame "5.5" must be a whole number`,
	} {
		testenv.Write("m.txt", text)
		f := New(dataset.Schema{Fields: []dataset.Field{dataset.Images}})
		parts, err := f.Parts(config.Source{Manifest: "m.txt"})
		var got []string
		if err == nil {
			for _, e := range parts.Train.List() {
				got = append(got, fmt.Sprint(e.Files[dataset.Images.Name], " ", e.Scale, " ", e.Group))
			}
		}
		if all := fmt.Sprint(strings.Join(got, ", "), err, f.Problems); !strings.Contains(all, want) {
			t.Errorf("%q gave %s, want %s", text, all, want)
		}
	}
}
