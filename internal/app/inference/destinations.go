package inference

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/tasks"
)

// resultsIndex lists the stems that results have had in its folder. Other files there are never replaced.
const resultsIndex = ".stipple-results"

// tableNames are the stems of results that cover all samples.
var tableNames = append(strings.Fields("samples confusion volume cv iou"), tasks.COCOStem)

// resultFolders lists where results may lie, within their folder.
func resultFolders(r *recipe.Recipe) []string {
	return append([]string{"", runfolder.Previews}, r.Kind.Subfolders...)
}

// claimDestinations refuses results that would land on an input, on a file that is no earlier
// result, or on each other. It then creates the folder, and adds to its index.
func claimDestinations(r *recipe.Recipe, entries []*dataset.Entry, out string) error {
	if err := r.CheckOutside(out); err != nil {
		return err
	}
	text, _ := os.ReadFile(filepath.Join(out, resultsIndex)) // a new folder has none
	ours, taken, inspected := map[string]bool{}, map[string]string{}, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		ours[strings.TrimSpace(line)] = true
	}
	key := func(path string) string {
		return filepath.Join(recipe.Resolved(filepath.Dir(path)), filepath.Base(path))
	}
	owners := map[string]string{}
	for _, name := range tableNames {
		owners[name] = "a table"
	}
	for _, e := range entries {
		owners[e.ID], owners[e.FileID()] = r.Kind.Schema.File(e), r.Kind.Schema.File(e)
		for _, file := range filesOf(e) {
			if within, err := filepath.Rel(recipe.Resolved(file), recipe.Resolved(out)); err == nil && filepath.IsLocal(within) {
				return fault.Input("--out lies within %s, which is one image: choose another", file)
			}
			taken[key(imageio.PathStem(file))], taken[imageio.PathStem(recipe.Resolved(file))] = file, file
		}
	}
	if err := claimMeasurements(r, entries, owners); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(owners)) {
		for _, subfolder := range resultFolders(r) {
			path := key(filepath.Join(out, subfolder, id))
			if dir := filepath.Dir(path); !inspected[dir] {
				inspected[dir] = true
				files, _ := os.ReadDir(dir) // a folder that is absent has nothing to lose
				for _, file := range files {
					stem := imageio.Stem(file.Name())
					if (!file.IsDir() || strings.EqualFold(filepath.Ext(file.Name()), ".zarr")) && !ours[url.PathEscape(filepath.ToSlash(filepath.Join(filepath.Dir(id), stem)))] {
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
	if err := atomicfile.Publish(filepath.Join(out, resultsIndex), atomicfile.Text(string(text))); err != nil {
		return fault.Input("cannot create --out: %w", err)
	}
	return nil
}

// claimMeasurements adds the stems of each sample's further files of objects.
func claimMeasurements(r *recipe.Recipe, entries []*dataset.Entry, owners map[string]string) error {
	if r.Kind.Objects == nil || !r.Predict.Measure {
		return nil
	}
	suffixes := []string{"", r.Kind.Objects.Suffix}
	if r.Predict.ROIs {
		suffixes = append(suffixes, tasks.ROISuffix)
	}
	for _, e := range entries {
		for _, suffix := range suffixes {
			stem, file := e.SeriesID()+suffix, r.Kind.Schema.File(e)
			if other, taken := owners[stem]; taken && other != file && stem != e.ID {
				return fault.Input("the results for %s would take the name of those for %s: rename either", file, other)
			}
			owners[stem] = cmp.Or(owners[stem], file)
		}
	}
	return nil
}

// unwritable turns a failure to write one sample's results into a problem of that sample, so that the others
// are still done. Other errors stay as they are, and so do those that would befall every sample, like a full disk.
func unwritable(file string, err error) error {
	var path string
	var cause error
	if failure, ok := errors.AsType[*os.LinkError](err); ok {
		path, cause = failure.New, failure.Err
	} else if failure, ok := errors.AsType[*os.PathError](err); ok {
		path, cause = failure.Path, failure.Err
	}
	general := []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO}
	switch {
	case cause == nil || errors.Is(err, fault.ErrInput) || slices.Contains(general, cause):
		return err
	case errors.Is(cause, syscall.ENAMETOOLONG):
		return fault.Input("%s has too long a name for its %s result to be written: shorten it", file, filepath.Ext(path))
	}
	return fault.Input("%s has a result that cannot be written to %s (%w): clear the way, or choose another --out", file, path, cause)
}
