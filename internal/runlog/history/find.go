package history

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// A Collection is the runs in some paths, each of which is a run or a folder of runs.
type Collection struct {
	Runs  []*Run // only ever grows
	paths []string
}

// Find reads the runs in some paths, and fails if one has none.
func Find(paths []string) (*Collection, error) {
	c := &Collection{}
	for _, path := range paths {
		full, err := filepath.Abs(path)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return nil, fault.Unreadable(path, err)
		}
		if len(runsIn(full, searchDepth)) == 0 {
			return nil, fault.Input("%s is not a run, and holds none: give a folder that was the --out of stipple train", path)
		}
		c.paths = append(c.paths, full)
	}
	var problems fault.Problems
	c.Update(func(r *Run, err error) { problems.Add(fault.Input("cannot read the run in %s: %w", r.Folder, err)) })
	return c, problems.Err()
}

// Update looks for new runs, and updates them all.
func (c *Collection) Update(failed func(*Run, error)) {
	for _, path := range c.paths {
		for _, folder := range runsIn(path, searchDepth) {
			if !slices.ContainsFunc(c.Runs, func(r *Run) bool { return r.Folder == folder }) {
				c.Runs = append(c.Runs, &Run{Folder: folder})
			}
		}
	}
	shared := c.sharedPath()
	for _, r := range c.Runs {
		r.Name = filepath.ToSlash(strings.TrimPrefix(string(r.Folder), shared))
		if err := r.Update(); err != nil {
			failed(r, err)
		}
	}
}

// sharedPath is the folder that holds all runs, with its last separator.
func (c *Collection) sharedPath() (shared string) {
	for i, r := range c.Runs {
		if i == 0 {
			shared, _ = filepath.Split(string(r.Folder))
		}
		for !strings.HasPrefix(string(r.Folder), shared) {
			shared, _ = filepath.Split(shared[:len(shared)-1])
		}
	}
	return shared
}

const searchDepth = 3

// runsIn follows no links.
func runsIn(dir string, depth int) (runs []Folder) {
	if runfolder.IsRun(dir) {
		return []Folder{Folder(dir)}
	}
	if depth == 0 {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			runs = append(runs, runsIn(filepath.Join(dir, e.Name()), depth-1)...)
		}
	}
	return runs
}
