package instances_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stipple-ml/stipple/internal/tasks/nuclei/instances"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestCellWriter(t *testing.T) {
	m := instances.Map{
		Width: 7,
		IDs:   []int32{1, 1, 2, 2, 3, 3, 4, 1, 1, 2, 0, 3, 3, 0},
		Types: []int32{2, 2, 1, 0, 2, 2, 0, 2, 1, 0, 0, 2, 2, 0},
	}
	folder := t.TempDir()
	r := Must(instances.NewCellWriter(filepath.Join(folder, "slide"), []string{"background", "=a", `b, "c"`}))
	defer r.Discard()
	for _, c := range m.Cells() {
		Check(r.Write(c))
	}
	Check(r.Close())
	if got, want := string(Must(os.ReadFile(filepath.Join(folder, "slide.csv")))), `id,x,y,area,type,confidence,left,top,width,height
1,0.50,0.50,4,"b, ""c""",0.750,0,0,2,2
2,2.33,0.33,3,'=a,0.333,2,0,2,2
3,4.50,0.50,4,"b, ""c""",1.000,4,0,2,2
4,6.00,0.00,1,unclassified,1.000,6,0,1,1
`; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	var features []struct {
		Type, ID             string
		Properties, Geometry any
	}
	Check(json.Unmarshal(Must(os.ReadFile(filepath.Join(folder, "slide.geojson"))), &features))
	for i, want := range []string{
		"Feature map[classification:map[color:[255 0 0] name:=a] objectType:annotation] map[coordinates:[[[[2 0] [2 1] [3 0] [2 0]]]] type:MultiPolygon]",
		`Feature map[classification:map[color:[34 221 77] name:b, "c"] objectType:annotation] ` +
			"map[coordinates:[[[[0 0] [0 1] [1 1] [1 0] [0 0]]] [[[4 0] [4 1] [5 1] [5 0] [4 0]]]] type:MultiPolygon]",
	} {
		f := features[i]
		if got := fmt.Sprintf("%s %v %v", f.Type, f.Properties, f.Geometry); got != want || !regexp.MustCompile(`^\w{8}(-\w{4}){3}-\w{12}$`).MatchString(f.ID) {
			t.Errorf("%s: %s, want %s", f.ID, got, want)
		}
	}

	abandoned := Must(instances.NewCellWriter(filepath.Join(folder, "abandoned"), nil))
	Check(abandoned.Write(instances.Map{Width: m.Width, IDs: m.IDs}.Cells()[0]))
	abandoned.Discard()
	Check(Must(instances.NewCellWriter(filepath.Join(folder, "empty"), nil)).Close())
	if files := Must(os.ReadDir(folder)); len(files) != 4 || string(Must(os.ReadFile(filepath.Join(folder, "empty.geojson")))) != "[]\n" {
		t.Errorf("the folder holds %v", files)
	}
}
