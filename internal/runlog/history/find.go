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
	Runs []*Run // only ever grows
	// Results are the folders that predict and eval have written.
	Results []Folder
	paths   []string
}

// Find reads the runs in some paths, and fails if one has none.
func Find(paths []string) (*Collection, error) { return find(paths, false) }

// Watch is [Find] for folders in which runs may be yet to come.
func Watch(paths []string) (*Collection, error) { return find(paths, true) }

func find(paths []string, mayBeEmpty bool) (*Collection, error) {
	c := &Collection{}
	for _, path := range paths {
		full, err := filepath.Abs(path)
		var info os.FileInfo
		if err == nil {
			info, err = os.Stat(path)
		}
		if err != nil {
			return nil, fault.Unreadable(path, err)
		}
		if runs, _ := runsIn(full, searchDepth); len(runs) == 0 && (!mayBeEmpty || !info.IsDir()) {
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
	c.Results = nil
	for _, path := range c.paths {
		runs, results := runsIn(path, searchDepth)
		c.Results = append(c.Results, results...)
		for _, folder := range runs {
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

// Title names a run by itself. A folder that is only called run, as a demo's is, needs its parent's name too.
func (f Folder) Title() string {
	full, _ := filepath.Abs(string(f)) // at worst it has no name
	if filepath.Base(full) == "run" {
		return filepath.Base(filepath.Dir(full)) + "/run"
	}
	return filepath.Base(full)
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
func runsIn(dir string, depth int) (runs, results []Folder) {
	if runfolder.IsRun(dir) {
		return []Folder{Folder(dir)}, nil
	} else if Folder(dir).Version(runfolder.Source) != "" {
		results = []Folder{Folder(dir)}
	}
	if depth == 0 {
		return nil, results
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			moreRuns, moreResults := runsIn(filepath.Join(dir, e.Name()), depth-1)
			runs, results = append(runs, moreRuns...), append(results, moreResults...)
		}
	}
	return runs, results
}
