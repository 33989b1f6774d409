package dataset

import (
	"cmp"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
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
	f := &Finder{Schema: Schema{Fields: []Field{Images, {Name: "instances", Kind: data.Instances}}}}
	entries := Must(f.Parts(config.Source{Root: "."})).Train.List()
	Check(f.Survey(t.Context(), cluster.World{}, entries, &config.Data{}))
	if e := entries[0]; e.Objects != 2 || e.Whole != 1 || e.WholePixels != 2 {
		t.Errorf("%+v", e.Facts)
	}
}
