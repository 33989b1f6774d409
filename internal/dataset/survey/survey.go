// Package survey checks every sample before a run starts, and infers the settings that the data decides.
package survey

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/read"
)

// Run decodes every file, so that a bad one stops a run now and not hours in.
// The ranks share the files out, and all get the statistics.
func Run(ctx context.Context, w cluster.World, s dataset.Schema, entries []*dataset.Entry, d *config.Data) error {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	own := make([]dataset.Stats, (len(entries)-w.Rank+w.Size()-1)/w.Size())
	for i := range own {
		group.Go(func() error {
			if ctx.Err() == nil {
				stats, err := read.Describe(s, entries[w.Rank+i*w.Size()], d)
				if err != nil {
					stats = dataset.Stats{Problem: err.Error()}
				}
				own[i] = stats
			}
			return context.Cause(ctx)
		})
	}
	if err := w.SyncError(group.Wait()); err != nil {
		return err
	}
	all := cluster.AllGather(w, own)
	for i, e := range entries {
		e.Stats = all[i%w.Size()][i/w.Size()]
	}
	return nil
}

// DetectIndices sets ByIndex if predictions have class numbers where the truth has other values.
func DetectIndices(s *dataset.Schema, entries []*dataset.Entry, d *config.Data) {
	foreign, small := false, true
	for _, e := range entries {
		for _, file := range e.Labels {
			for value := range file.Pixels {
				small = small && (!file.Predicted || int(value) < len(d.Classes))
				foreign = foreign || file.Predicted && value > 0 && file.Colours == nil && len(d.Remap) > 0 &&
					d.Unlisted != "keep" && d.Remap[value] == 0
			}
		}
	}
	s.ByIndex = foreign && small
}
