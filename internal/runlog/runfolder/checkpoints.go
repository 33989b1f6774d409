package runfolder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
)

const checkpointName = "step-%d.safetensors"

// Saved is a checkpoint on disk.
type Saved struct {
	Step int
	Path string
}

// List returns a run's checkpoints, highest step first. File times play no part.
func List(dir string) (saved []Saved, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, Checkpoints))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		var step int
		if _, err := fmt.Sscanf(e.Name(), checkpointName, &step); err == nil && e.Name() == fmt.Sprintf(checkpointName, step) {
			saved = append(saved, Saved{step, filepath.Join(dir, Checkpoints, e.Name())})
		}
	}
	slices.SortFunc(saved, func(a, b Saved) int { return b.Step - a.Step })
	return saved, err
}

// Newest returns the checkpoint with the highest step that verifies, or nil. It reports
// each damaged one that it passes. Any other failure, which may be transient, is an error.
func Newest(dir string, damaged func(path string, err error)) (*checkpoint.File, error) {
	saved, err := List(dir)
	if err != nil {
		return nil, err
	}
	for _, s := range saved {
		file, err := checkpoint.Read(s.Path)
		if !errors.Is(err, checkpoint.ErrDamaged) && !errors.Is(err, checkpoint.ErrForeign) {
			return file, err
		}
		damaged(s.Path, err)
	}
	return nil, nil
}

// Newest is the function [Newest], and remembers the damaged files for [Folder.Begin].
func (f *Folder) Newest(logf func(format string, args ...any)) (*checkpoint.File, error) {
	return Newest(f.Dir, func(path string, err error) {
		logf("%v; skipping it", err)
		f.damaged = append(f.damaged, path)
	})
}

// Rewind reads the checkpoint of an earlier step, and remembers the later ones for [Folder.Begin].
func (f *Folder) Rewind(step int) (*checkpoint.File, error) {
	file, err := checkpoint.Read(f.Path(Checkpoints, fmt.Sprintf(checkpointName, step)))
	if err != nil {
		return nil, err
	}
	saved, err := List(f.Dir)
	for _, s := range saved {
		if s.Step > step && !slices.Contains(f.damaged, s.Path) {
			f.rewound = append(f.rewound, s.Path)
		}
	}
	return file, err
}

// Damaged reports whether [Folder.Newest] passed over any checkpoint.
func (f *Folder) Damaged() bool { return len(f.damaged) > 0 }

// LacksCheckpoints reports whether a model has outlived its checkpoints, which only deleting them does.
func (f *Folder) LacksCheckpoints() bool {
	saved, _ := List(f.Dir)
	_, err := os.Stat(f.Path(Model))
	return err == nil && len(saved) == 0
}

// Save writes a checkpoint, then the model if one is given, and only then deletes
// all checkpoints but the newest few and the spared steps. So at every moment the newest
// whole checkpoint can restore everything else.
func (f *Folder) Save(step int, file, model *checkpoint.File, keep int, spared []int) error {
	if err := atomicfile.Replace(f.FS, f.Path(Checkpoints, fmt.Sprintf(checkpointName, step)), file.Encode); err != nil {
		return err
	}
	if model != nil {
		if err := atomicfile.Replace(f.FS, f.Path(Model), model.Encode); err != nil {
			return err
		}
	}
	return f.Prune(keep, spared)
}

// Prune deletes all checkpoints but the newest few and the spared steps.
func (f *Folder) Prune(keep int, spared []int) error {
	saved, err := List(f.Dir)
	for i, s := range saved {
		if i >= keep && !slices.Contains(spared, s.Step) && err == nil {
			err = f.FS.Remove(s.Path)
		}
	}
	return err
}
