// Package history reads what a run has left in its folder, while it trains or afterwards.
// It opens nothing outside that folder, whatever a link in it points to.
package history

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/task"
)

// Train is the split of the training data.
const Train = "train"

// A Folder is the path of a run.
type Folder string

// ID names a folder in an address, and stays the same whatever other folders there are.
func (f Folder) ID() string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(f))) }

// Path is where a name is.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Version changes when a file does. It is empty unless the file is a regular one within the folder.
func (f Folder) Version(name string) string {
	file, err := f.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// Open opens a regular file, by a name with slashes.
func (f Folder) Open(name string) (*os.File, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() { // a pipe would block
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return root.Open(name)
}

// Read returns a file's content.
func (f Folder) Read(name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// List names the regular files in a subfolder, in order. One that cannot be read has none.
func (f Folder) List(dir string) (names []string) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), dir)
	for _, e := range entries {
		if e.Type().IsRegular() {
			names = append(names, dir+"/"+e.Name())
		}
	}
	return names
}

// A Setting is a dotted key with its value in YAML.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Settings reads config.yaml as a run writes it, a value to a line. It checks nothing,
// so it also reads the runs of programs with models and tasks of their own.
func (f Folder) Settings() (settings []Setting, err error) {
	text, err := f.Read(runfolder.Config)
	var sections []string
	for line := range strings.Lines(string(text)) {
		key, value, isSetting := strings.Cut(strings.TrimSpace(line), ":")
		if !isSetting || strings.HasPrefix(key, "#") {
			continue
		}
		depth := (len(line) - len(strings.TrimLeft(line, " "))) / 2
		sections = append(sections[:min(depth, len(sections))], key)
		if value != "" {
			settings = append(settings, Setting{strings.Join(sections, "."), strings.TrimSpace(value)})
		}
	}
	return settings, err
}

// A Run is a folder as it was at the last [Run.Update].
type Run struct {
	Folder
	Name     string
	Status   Status
	Settings []Setting
	Updated  time.Time // when a row was last added
	log
	files map[int][]string // by step
}

// Update reads what is new.
func (r *Run) Update() (err error) {
	r.Status = r.Folder.Status()
	defer r.noteIfKilled()
	r.Settings, err = r.Folder.Settings()
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // see [Run.Damage]
		return err
	}
	r.files = map[int][]string{}
	for _, dir := range []string{runfolder.Previews, runfolder.Validation} {
		for _, name := range r.List(dir) {
			if step, _, ok := ParseName(name); ok {
				r.files[step] = append(r.files[step], name)
			}
		}
	}
	file, err := r.Open(runfolder.Metrics)
	if errors.Is(err, fs.ErrNotExist) {
		r.log = log{}
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		r.Updated = info.ModTime()
	}
	return r.tail(file)
}

// Weights names the run's model and checkpoints, by step.
func (r *Run) Weights() map[int]string {
	names := map[int]string{}
	saved, _ := runfolder.List(string(r.Folder)) // then it has none
	for _, s := range saved {
		names[s.Step] = runfolder.Checkpoints + "/" + filepath.Base(s.Path)
	}
	if r.Status.Best != nil {
		names[r.Status.Best.Step] = runfolder.Model
	}
	maps.DeleteFunc(names, func(_ int, name string) bool { return r.Version(name) == "" })
	return names
}

// Logged is the bytes of the log that have been read.
func (r *Run) Logged() int64 { return r.latest.End() }

// Step is how far the run has come.
func (r *Run) Step() int { return max(r.Status.Step, r.latest.Step) }

// A Result is the metrics that a run is judged by.
type Result struct {
	Best
	Metrics task.Figures
}

// Result is the validation of the best weights, or the last one if the run has not said which those are.
func (r *Run) Result() Result {
	last := r.validated
	if last.Split == "" {
		last = r.latest
	}
	result := Result{Best: *cmp.Or(r.Status.Best, &Best{Step: last.Step, Set: last.Split})}
	rows := r.rowsAt(result.Step)
	if i := slices.IndexFunc(rows, func(row Row) bool { return row.Split == result.Set }); i >= 0 {
		result.Metrics = rows[i].Metrics
	}
	return result
}
