package torch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
)

// ErrNotFound matches the error for there being no libtorch in any of the usual places.
var ErrNotFound = errors.New("libtorch was not found")

// Advice says how to get libtorch.
const Advice = "run pip install torch (2.10 or later) and activate that environment, or set LIBTORCH to an unpacked libtorch"

func libraryFile(stem string) string {
	if runtime.GOOS == "darwin" {
		return stem + ".dylib"
	}
	return stem + ".so"
}

// Find returns the path of libtorch and what led to it. A place that the user
// names must have it. No Python is run.
func Find(setting string) (file, source string, err error) {
	for _, named := range [][2]string{{"the libtorch setting", setting}, {"LIBTORCH", os.Getenv("LIBTORCH")}} {
		if named[1] == "" {
			continue
		}
		file = within(named[1])
		if file == "" {
			return "", "", fmt.Errorf("%s is %s, which holds no %s", named[0], named[1], libraryFile("libtorch"))
		}
		return file, named[0], nil
	}
	places := [][2]string{{"VIRTUAL_ENV", os.Getenv("VIRTUAL_ENV")}, {"CONDA_PREFIX", os.Getenv("CONDA_PREFIX")}}
	if python, err := exec.LookPath("python3"); err == nil {
		places = append(places, [2]string{"the python3 on PATH", filepath.Dir(filepath.Dir(python))})
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, [2]string{"pip's user packages", filepath.Join(home, ".local")})
	}
	for _, place := range append(places, [2]string{"the system's packages", "/usr/local"}) {
		file = within(place[1])
		if file != "" {
			return file, place[0], nil
		}
	}
	return "", "", fmt.Errorf("%w: %s", ErrNotFound, Advice)
}

// within looks in an environment, a package or an unpacked archive, or takes the file itself.
func within(root string) string {
	if info, err := os.Stat(root); err != nil {
		return ""
	} else if !info.IsDir() {
		return root
	}
	for _, dir := range []string{".", "lib", "torch/lib", "libtorch/lib", "lib*/python3*/*-packages/torch/lib"} {
		found, _ := fs.Glob(os.DirFS(root), path.Join(dir, libraryFile("libtorch")))
		if len(found) > 0 {
			return filepath.Join(root, slices.Max(found))
		}
	}
	return ""
}
