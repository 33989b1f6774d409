package history

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/config"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestSettingsAreThoseOfTheConfig(t *testing.T) {
	c := Must(config.Parse("test", `{data: {classes: ["a: b", "#c"]}, optim: {groups: [{params: [x], lr: 1}]}}`))
	dir := t.TempDir()
	Write(filepath.Join(dir, "config.yaml"), "# note: this\n"+c.YAML(nil))
	if got, want := fmt.Sprint(Must(Folder(dir).Settings())), fmt.Sprint(c.Settings()); got != want {
		t.Errorf("read %s\nwant %s", got, want)
	}
}

func TestTheLogIsFollowedThroughACrash(t *testing.T) {
	r := &Run{Folder: Folder(t.TempDir())}
	Write(filepath.Join(string(r.Folder), "config.yaml"), "")
	row := func(step, loss int) string {
		return fmt.Sprintf(`{"step":%d,"split":"train","loss":%d}`+"\n", step, loss)
	}
	for _, c := range [][2]string{
		{row(1, 9) + row(2, 8)[:20], `[[1,9]]`},
		{row(1, 9) + row(2, 8) + "\x00\x00\n" + row(3, 7), `[[1,9],[2,8],[3,7]]`},
		{row(1, 9), `[[1,9]]`},
		{row(1, 5) + row(2, 4), `[[1,5],[2,4]]`},
	} {
		Write(filepath.Join(string(r.Folder), "metrics.jsonl"), c[0])
		Check(r.Update())
		if got := string(Must(json.Marshal(r.Curves))); !strings.Contains(got, `"points":`+c[1]+",") {
			t.Errorf("%q gives %s", c[0], got)
		}
	}
}

func TestALongCurveKeepsItsSpikeAndItsEnd(t *testing.T) {
	c := &Curve{capacity: 16, width: 1}
	for step := 1; step <= 1000; step++ {
		value := float64(step)
		if step == 900 {
			value = 1e6
		}
		c.add(step, value)
	}
	var got struct{ Points [][]float64 }
	Check(json.Unmarshal(Must(json.Marshal(c)), &got))
	first, spike := got.Points[0], got.Points[900/64]
	if len(got.Points) != 17 || math.Abs(first[1]-32.5) > 1e-3 || first[2] != 1 || first[3] != 64 || spike[3] != 1e6 || !slices.Equal(got.Points[16], []float64{1000, 1000}) {
		t.Errorf("the points are %v", got.Points)
	}
}

func TestFilesGoToTheSetThatTheyName(t *testing.T) {
	dir := t.TempDir()
	for name := range strings.FieldsSeq("validation/@a.csv validation/@a.b.csv validation/@a.b.confusion.csv previews/@a-far-preview.png previews/@a-preview.png.partial") {
		Write(filepath.Join(dir, strings.Replace(name, "@", "step-000007-", 1)), "")
	}
	Write(filepath.Join(dir, "config.yaml"), "")
	Write(filepath.Join(dir, "metrics.jsonl"), `{"step":7,"split":"a"}`+"\n"+`{"step":7,"split":"a.b"}`+"\n"+`{"step":7,"split":"a-far"}`+"\n")
	r := &Run{Folder: Folder(dir)}
	Check(r.Update())
	var got []string
	for _, v := range r.At(7) {
		got = append(got, strings.ReplaceAll(fmt.Sprintln(v.Split, v.Samples, v.Tables, v.Pictures), "step-000007-", "@"))
	}
	if diff := cmp.Diff([]string{
		"a validation/@a.csv map[] map[]\n",
		"a.b validation/@a.b.csv map[confusion:validation/@a.b.confusion.csv] map[]\n",
		"a-far  map[] map[preview:previews/@a-far-preview.png]\n",
	}, got); diff != "" {
		t.Error(diff)
	}
}
