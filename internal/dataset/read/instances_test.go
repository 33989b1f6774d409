package read

import (
	"cmp"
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
