package read

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestObjectsThatTheEdgeCutsAreNotWhole(t *testing.T) {
	t.Chdir(t.TempDir())
	ids := &imageio.Raster{Shape: []int{3, 6, 1}, Values: []float32{
		0, 0, 0, 0, 0, 0,
		0, 4, 4, 0, 9, 9,
		0, 0, 0, 0, 0, 0,
	}}
	Check(cmp.Or(imageio.WriteIDs("images/a", ids), imageio.WriteIDs("instances/a", ids)))
	schema := dataset.Schema{Fields: []dataset.Field{dataset.Images, {Name: "instances", Kind: data.Instances}}}
	entries := Must(find.New(schema).Parts(config.Source{Root: "."})).Train.List()
	if e := Must(Describe(schema, entries[0], &config.Data{})); e.Instances != 2 || e.Interior != 1 || e.InteriorPixels != 2 {
		t.Errorf("%+v", e)
	}
}

func TestValuesThatDoNotTellObjectsApartAreSplit(t *testing.T) {
	// Each letter is a 2×2 block with that value.
	for _, c := range []struct {
		row, note string
		instances int
	}{
		{"\xff \xff \xff", noteBinaryInstances, 3},
		{"\x01 \x01", noteBinaryInstances, 2},
		{"a b a b a b", noteSharedIDs, 6},
		{"ab ab ab", noteSharedIDs, 6},
		{"a a", "", 1},
		{"abc a d", "", 4},
	} {
		t.Chdir(t.TempDir())
		ids := &imageio.Raster{Shape: []int{2, 2 * len(c.row), 1}}
		for i := range 4 * len(c.row) {
			ids.Values = append(ids.Values, float32(strings.ReplaceAll(c.row, " ", "\x00")[i/2%len(c.row)]))
		}
		Check(imageio.WriteIDs("a", ids))
		schema := dataset.Schema{Fields: []dataset.Field{{Name: "instances", Kind: data.Instances}}}
		stats := Must(Describe(schema, &dataset.Entry{Files: map[string][]string{"instances": {"a.png"}}}, &config.Data{}))
		if stats.Instances != c.instances || strings.Join(stats.Notes, "") != c.note {
			t.Errorf("%q has %d instances and the notes %q", c.row, stats.Instances, stats.Notes)
		}
	}
}

func TestComponentsThatTouchAtACornerAreApart(t *testing.T) {
	labels, components := ConnectedComponents([]int32{
		7, 7, 0, 7,
		0, 0, 7, 7,
		-1, 7, 7, 2,
	}, []int{3, 4})
	if !slices.Equal(labels, []int32{1, 1, 0, 2, 0, 0, 2, 2, -1, 2, 2, 3}) || !slices.Equal(components, []Component{{7, 2}, {7, 5}, {2, 1}}) {
		t.Error(labels, components)
	}
}

func TestSmoothedInstancesAreRefused(t *testing.T) {
	ids := make([]int32, 400)
	for i := range ids {
		ids[i] = int32(1 + i%37)
	}
	if _, err := (fieldFile{path: "a.png", space: []int{20, 20}}).splitSharedIDs(ids); err == nil || !strings.Contains(err.Error(), "smoothed") {
		t.Error(err)
	}
}
