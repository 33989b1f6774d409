// Package testenv finds what some tests need besides Go. A test whose need is not
// met is skipped with the reason, or fails under CI.
package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Lacks ends a test that cannot run here.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide what this test needs: "+format, args...)
	}
	t.Skipf(format, args...)
}

// Repository returns the path of a file in the checkout. STIPPLE_TEST_REPOSITORY names that for a test that was built elsewhere.
func Repository(path string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(cmp.Or(os.Getenv("STIPPLE_TEST_REPOSITORY"), filepath.Join(filepath.Dir(here), "..", "..", "..")), path)
}

// Data returns the folder of a real data set. On a clone that has none, .ci/run sets STIPPLE_TEST_LEFT_OUT
// to a file: the test is then added to it, and skipped even under CI.
func Data(t testing.TB, name string) string {
	t.Helper()
	if path := os.Getenv("STIPPLE_TEST_LEFT_OUT"); path != "" {
		list := Must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0))
		defer list.Close()
		Must(fmt.Fprintf(list, "%s needs %s\n", t.Name(), name))
		t.Skipf("there is no real data, and this test needs %s", name)
	}
	root := os.Getenv("STIPPLE_TEST_DATA")
	if _, err := os.Stat(filepath.Join(root, name)); root == "" || err != nil {
		Lacks(t, "set STIPPLE_TEST_DATA to a folder that holds %s", name)
	}
	return filepath.Join(root, name)
}

// Downloads is called by a test that fetches public models from Hugging Face.
func Downloads(t testing.TB) {
	t.Helper()
	if os.Getenv("STIPPLE_TEST_DOWNLOADS") == "" {
		Lacks(t, "set STIPPLE_TEST_DOWNLOADS=1 to let tests download models from Hugging Face")
	}
}

// PythonWith returns a Python that has a module.
func PythonWith(t testing.TB, module string) string {
	t.Helper()
	python := cmp.Or(os.Getenv("STIPPLE_PYTHON"), "python3")
	probe := "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
	if exec.CommandContext(t.Context(), python, "-c", probe, module).Run() != nil {
		Lacks(t, "set STIPPLE_PYTHON to a Python that has %s", module)
	}
	return python
}

// Python runs a script from reference/, such as oracles.run_onnx, that needs a module. It returns what the script prints.
func Python(t testing.TB, module, script string, args ...string) []byte {
	t.Helper()
	command := exec.CommandContext(t.Context(), PythonWith(t, module), append([]string{"-B", "-m", script}, args...)...)
	command.Env = append(os.Environ(), "PYTHONPATH="+Repository("reference"))
	command.Stderr = t.Output()
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return out
}

// RunFFmpeg runs ffmpeg, and returns what it writes to standard output.
func RunFFmpeg(t testing.TB, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		Lacks(t, "put ffmpeg on PATH")
	}
	command := exec.CommandContext(t.Context(), "ffmpeg", append([]string{"-v", "error"}, args...)...)
	command.Stderr = t.Output()
	out, err := command.Output()
	if err != nil {
		t.Fatalf("ffmpeg: %v", err)
	}
	return out
}

// Must returns a value, and panics if it came with an error. It is for the setting up of tests.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check panics on an error. It is for the setting up of tests.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Device is where tests run the torch engine: cpu, unless STIPPLE_TEST_DEVICE says cuda.
func Device() string { return cmp.Or(os.Getenv("STIPPLE_TEST_DEVICE"), "cpu") }

// Needs is called by a test that runs a program.
func Needs(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		Lacks(t, "put %s on PATH", program)
	}
}
