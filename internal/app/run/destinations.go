package run

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
)

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	full, _ := filepath.Abs(path)
	return full
}

// ledger lists the stems that results have had in its folder. Other files there are never replaced.
const ledger = ".stipple-results"

// tableNames are the stems of results that cover all samples.
var tableNames = strings.Fields("samples confusion volume cv iou")

func (r *recipe) checkOutside(out string) error {
	if r.kind.Schema.InLayout(filepath.Join(resolved(out), "any")) {
		return fault.Input("what goes to %s would become part of a data set: choose another --out", out)
	}
	return nil
}

// checkRunFolder refuses the folders that are given to --out by mistake.
func (r *recipe) checkRunFolder(out string) error {
	if err := r.checkOutside(out); err != nil || runfolder.IsRun(out) {
		return err
	}
	if r.Data.Root != "" && resolved(r.Data.Root) == resolved(out) {
		return fault.Input("%s is the data folder: give --out a folder of the run's own, such as runs/first", out)
	}
	files, _ := os.ReadDir(out) // a folder that is absent holds no run
	for _, file := range files {
		if inner := filepath.Join(out, file.Name()); file.IsDir() && runfolder.IsRun(inner) {
			return fault.Input("%s holds other runs, such as %s: give --out a folder of the run's own", out, inner)
		}
	}
	return nil
}

// claimDestinations refuses results that would land on an input, on a file that is no earlier
// result, or on each other. It then creates the folder, and adds to its ledger.
func (r *recipe) claimDestinations(entries []*dataset.Entry, out string) error {
	if err := r.checkOutside(out); err != nil {
		return err
	}
	text, _ := os.ReadFile(filepath.Join(out, ledger)) // a new folder has none
	ours, taken, inspected := map[string]bool{}, map[string]string{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		ours[strings.TrimSpace(line)] = true
	}
	key := func(path string) string { return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path)) }
	owners := map[string]string{}
	for _, name := range tableNames {
		owners[name] = "a table"
	}
	for _, e := range entries {
		owners[e.ID] = r.kind.Schema.File(e)
		for _, file := range slices.Concat(slices.Collect(maps.Values(e.Files))...) {
			taken[imageio.Stem(key(file))], taken[imageio.Stem(resolved(file))] = file, file
		}
	}
	for _, id := range slices.Sorted(maps.Keys(owners)) {
		for _, subfolder := range tasks.Subfolders {
			path := key(filepath.Join(out, subfolder, id))
			if dir := filepath.Dir(path); !inspected[dir] {
				inspected[dir] = true
				files, _ := os.ReadDir(dir) // a folder that is absent has nothing to lose
				for _, file := range files {
					stem := imageio.Stem(file.Name())
					if !file.IsDir() && !ours[url.PathEscape(filepath.ToSlash(filepath.Join(filepath.Dir(id), stem)))] {
						taken[filepath.Join(dir, stem)] = filepath.Join(dir, file.Name()) + ", which is no earlier result"
					}
				}
			}
			if other, clash := taken[path]; clash {
				return fault.Input("the results for %s would take the name of %s: choose another --out", owners[id], other)
			}
			taken[path] = "those for " + owners[id]
		}
		if !ours[url.PathEscape(id)] {
			text = append(text, url.PathEscape(id)+"\n"...)
		}
	}
	if err := atomicfile.Publish(filepath.Join(out, ledger), atomicfile.Text(string(text))); err != nil {
		return fault.Input("cannot create --out: %w", err)
	}
	return nil
}
