// Package runfolder keeps the files of one run: its lock, checkpoints and model.
package runfolder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
)

// The names within a run folder.
const (
	Config      = "config.yaml"
	Data        = "data.csv"
	Log         = "train.log"
	Metrics     = "metrics.jsonl"
	Model       = "model.safetensors"
	Report      = "report.html"
	Status      = "run.json"
	Checkpoints = "checkpoints"
	Previews    = "previews"
	Validation  = "validation"
	lockFile    = ".lock"
)

// Source marks a folder of results, and says how they came about.
const Source = ".stipple-source"

// configHeader also marks the folder as a run.
const configHeader = "# Every setting of this run, written by Stipple.\n"

// A Folder is locked, so no other process trains in it.
type Folder struct {
	Dir     string
	FS      atomicfile.FS
	lock    *flock.Flock
	damaged []string
	rewound []string // checkpoints beyond the one that the run goes back to
}

// IsRun reports whether a path is a run folder.
func IsRun(dir string) bool {
	text, _ := os.ReadFile(filepath.Join(dir, Config))
	saved, _ := List(dir)
	return bytes.HasPrefix(text, []byte(configHeader)) || len(saved) > 0
}

// Around gives the run folder that is, or that holds, a model or a checkpoint. It is "" if there is none.
func Around(path string) string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		path = filepath.Dir(path)
		if filepath.Base(path) == Checkpoints {
			path = filepath.Dir(path)
		}
	}
	if !IsRun(path) {
		return ""
	}
	return path
}

// Open creates and locks a folder. It refuses one in which a run would replace other people's files.
func Open(dir string, files atomicfile.FS) (*Folder, error) {
	f := &Folder{Dir: dir, FS: files, lock: flock.New(filepath.Join(dir, lockFile))}
	if !IsRun(dir) {
		for _, name := range []string{Config, Data, Log, Metrics, Model, Report, Status, Previews, Validation} {
			if _, err := os.Lstat(f.Path(name)); err == nil {
				return nil, fault.Input("%s is not a run folder, and a run would replace its %s: choose another --out", dir, name)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fault.Input("cannot create the run folder: %w", err)
	}
	// A dashboard holds the lock for a moment, to see whether it is free.
	moment, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	switch locked, err := f.lock.TryLockContext(moment, 10*time.Millisecond); {
	case errors.Is(err, errors.ErrUnsupported): // some cluster file systems
	case err != nil && moment.Err() == nil:
		return nil, fault.Input("cannot lock the run folder: %w", err)
	case !locked:
		return nil, fault.Input("another process is training in %s: stop it, or choose another --out", dir)
	}
	return f, nil
}

// IsIdle reports whether it is certain that no process is training in a folder.
func IsIdle(dir string) bool {
	path := filepath.Join(dir, lockFile)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return free && err == nil
}

// Close unlocks the folder. If no run began there, it leaves nothing behind.
func (f *Folder) Close() error {
	if !IsRun(f.Dir) {
		_, _ = os.Remove(f.Path(lockFile)), os.Remove(f.Dir) // the second fails if it holds anything
	}
	return f.lock.Close()
}

// Path is where a name is.
func (f *Folder) Path(name ...string) string { return filepath.Join(f.Dir, filepath.Join(name...)) }

// StepName names a file that belongs to one step, such as step-000100-val.csv.
func StepName(step int, rest string) string { return fmt.Sprintf("step-%06d-%s", step, rest) }

// WriteConfig replaces config.yaml.
func (f *Folder) WriteConfig(config string) error {
	return atomicfile.Replace(f.FS, f.Path(Config), atomicfile.Text(configHeader+config))
}

// Begin records the config, and tidies the folder.
func (f *Folder) Begin(config string, step int) error {
	if err := f.WriteConfig(config); err != nil {
		return err
	}
	if err := os.MkdirAll(f.Path(Checkpoints), 0o777); err != nil {
		return err
	}
	return f.Tidy(step)
}

// Tidy clears away what a crash left beyond the step that the run continues from,
// which is -1 for a fresh start. Damaged and diverged checkpoints are renamed, not deleted.
func (f *Folder) Tidy(step int) error {
	for _, path := range f.damaged {
		if err := f.FS.Rename(path, unusedName(path+".damaged", "")); err != nil {
			return err
		}
	}
	for _, path := range f.rewound {
		if err := f.FS.Rename(path, unusedName(path+".diverged", "")); err != nil {
			return err
		}
	}
	for _, dir := range []string{"", Checkpoints, Previews, Validation} {
		entries, _ := os.ReadDir(f.Path(dir)) // a folder that is absent has nothing to clear
		for _, e := range entries {
			if isLeftOver(dir, e.Name(), step) {
				if err := f.FS.Remove(f.Path(dir, e.Name())); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isLeftOver reports whether a file is one of a run's that is half written, or that belongs to a later step.
func isLeftOver(dir, name string, step int) bool {
	var own int
	_, err := fmt.Sscanf(name, "step-%d-", &own)
	hasStep := err == nil
	if hasStep && own > step && (dir == Previews || dir == Validation) {
		return true
	}
	final, unfinished := strings.CutSuffix(name, atomicfile.TempSuffix)
	return unfinished && (hasStep || dir == Checkpoints || slices.Contains([]string{Model, Report, Status, Data, Metrics}, final))
}

func unusedName(stem, extension string) string {
	path := stem + extension
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = fmt.Sprint(stem, "-", n, extension)
	}
}

// BackUp renames a file, and returns its new path, or "" if there is none.
func (f *Folder) BackUp(name string) (string, error) {
	extension := filepath.Ext(name)
	path := unusedName(f.Path(strings.TrimSuffix(name, extension)+"-previous"), extension)
	err := f.FS.Rename(f.Path(name), path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return path, err
}
