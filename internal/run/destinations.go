package run

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/tasks"
)

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	full, _ := filepath.Abs(path)
	return full
}

// checkDestinations refuses results that would land on an input, in a data set, or on each other.
func (r *recipe) checkDestinations(entries []*dataset.Entry, out string) error {
	schema, taken, inspected := r.kind.Schema, map[string]string{}, map[string]bool{}
	key := func(path string) string { return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path)) }
	for _, e := range entries {
		for _, file := range slices.Concat(slices.Collect(maps.Values(e.Files))...) {
			taken[imageio.Stem(key(file))], taken[imageio.Stem(resolved(file))] = file, file
		}
	}
	for _, e := range entries {
		for _, subfolder := range tasks.Subfolders {
			path := key(filepath.Join(out, subfolder, e.ID))
			if dir := filepath.Dir(path); !inspected[dir] {
				inspected[dir] = true
				files, _ := os.ReadDir(dir) // a folder that is absent has nothing to lose
				for i, guarded := 0, schema.InLayout(path); guarded && i < len(files); i++ {
					file := filepath.Join(dir, files[i].Name())
					taken[imageio.Stem(file)] = cmp.Or(taken[imageio.Stem(file)], file+", which is part of a data set")
				}
			}
			if other, clash := taken[path]; clash {
				return fault.Input("the results for %s would take the name of %s: choose another --out", schema.File(e), other)
			}
			taken[path] = "those for " + schema.File(e)
		}
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return fault.Input("cannot create --out: %w", err)
	}
	return nil
}
