package torch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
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
		places = append(places, [2]string{"the python3 on PATH", environmentOf(python)})
	}
	if home, err := os.UserHomeDir(); err == nil {
		places = append(places, [2]string{"pip's user packages", filepath.Join(home, ".local")})
	}
	for _, place := range append(places, [2]string{"the system's packages", "/usr/local"}) {
		file = cmp.Or(within(place[1]), within(baseOf(place[1])))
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
			return filepath.Join(root, slices.MaxFunc(found, byPythonVersion))
		}
	}
	return ""
}

var pythonVersion = regexp.MustCompile(`python3\.(\d+)`)

func byPythonVersion(a, b string) int {
	minor := func(file string) (n int) {
		if match := pythonVersion.FindStringSubmatch(file); match != nil {
			n, _ = strconv.Atoi(match[1]) // digits
		}
		return n
	}
	return cmp.Or(minor(a)-minor(b), cmp.Compare(a, b))
}

// environmentOf asks pyenv what one of its shims stands for.
func environmentOf(python string) string {
	root := filepath.Dir(filepath.Dir(python))
	if filepath.Base(filepath.Dir(python)) == "shims" {
		for _, pyenv := range []string{filepath.Join(root, "bin", "pyenv"), "pyenv"} {
			if path, err := exec.Command(pyenv, "which", "python3").Output(); err == nil {
				return filepath.Dir(filepath.Dir(strings.TrimSpace(string(path))))
			}
		}
	}
	return root
}

var (
	includesBase = regexp.MustCompile(`(?mi)^include-system-site-packages\s*=\s*true`)
	baseBin      = regexp.MustCompile(`(?m)^home\s*=\s*(.*\S)`)
)

// baseOf is the Python whose packages a virtual environment also sees, if there is one.
func baseOf(environment string) string {
	text, _ := os.ReadFile(filepath.Join(environment, "pyvenv.cfg")) // most places have none
	home := baseBin.FindSubmatch(text)
	if environment == "" || home == nil || !includesBase.Match(text) {
		return ""
	}
	return filepath.Dir(string(home[1]))
}
