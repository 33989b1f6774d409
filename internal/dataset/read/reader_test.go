package read

import (
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestTheCacheIsBounded(t *testing.T) {
	dir := t.TempDir()
	Scans(dir, Scan{Size: [3]int{40, 40, 40}, Affine: RAS.Affine}, 4)
	c := Must(config.Parse("test", "data: {val_fraction: 0, dims: 3, channels: 1, classes: 3}", "data.root="+dir))
	schema := dataset.Schema{Fields: []dataset.Field{dataset.Images, {Name: "labels", Kind: data.Labels}}}
	entries := Must(find.Sets(c, schema, nil)).Entries()
	r := NewReader(&c.Data, schema, 1)
	for i := range 8 {
		Must(r.Dataset(entries).Sample(i % 4))
	}
	if len(r.cache) != 2 {
		t.Errorf("%d samples of 0.5 MB are cached", len(r.cache))
	}
}
