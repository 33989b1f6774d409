//go:build unix

package torch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestFind(t *testing.T) {
	root := t.TempDir()
	install := func(dir string) string {
		file := filepath.Join(root, dir, libraryFile("libtorch"))
		testenv.Check(errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, nil, 0o666)))
		return file
	}
	pip, conda, zip := install("venv [1]/lib/python3.13/site-packages/torch/lib"), install("conda/lib"), install("zip/libtorch/lib")
	t.Setenv("LIBTORCH", "")
	t.Setenv("VIRTUAL_ENV", "")
	for _, step := range [][3]string{{"CONDA_PREFIX", "conda", conda}, {"VIRTUAL_ENV", "venv [1]", pip}, {"LIBTORCH", "zip", zip}} {
		t.Setenv(step[0], filepath.Join(root, step[1]))
		if file, source, err := Find(""); file != step[2] || source != step[0] {
			t.Errorf("with %s: %s from %s, %v", step[0], file, source, err)
		}
	}
	if file, _, _ := Find(conda); file != conda {
		t.Errorf("the setting gave %s", file)
	}
	if _, _, err := Find(root); err == nil || errors.Is(err, ErrNotFound) {
		t.Errorf("a wrong setting gave %v", err)
	}
}

func TestFindThroughPython(t *testing.T) {
	root := t.TempDir()
	write := func(file, text string) string {
		file = filepath.Join(root, file)
		testenv.Check(errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(text), 0o777)))
		return file
	}
	write("base/lib/python3.9/site-packages/torch/lib/"+libraryFile("libtorch"), "")
	newest := write("base/lib/python3.12/site-packages/torch/lib/"+libraryFile("libtorch"), "")
	write("venv/pyvenv.cfg", "home = "+root+"/base/bin\r\ninclude-system-site-packages = true\r\n")
	write("pyenv/shims/python3", "")
	write("pyenv/bin/pyenv", "#!/bin/sh\necho '"+root+"/base/bin/python3'\n")
	for variable, place := range map[string]string{"VIRTUAL_ENV": "venv", "PATH": "pyenv/shims"} {
		for _, other := range []string{"LIBTORCH", "VIRTUAL_ENV", "CONDA_PREFIX", "PATH"} {
			t.Setenv(other, "")
		}
		t.Setenv(variable, filepath.Join(root, place))
		if file, _, err := Find(""); file != newest {
			t.Errorf("with %s: %s, %v", variable, file, err)
		}
	}
}
