package torch

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/conformance"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// open uses the first GPU if STIPPLE_TEST_DEVICE is cuda.
func open(t *testing.T, o Options) *Engine {
	l, err := Load("", false)
	if err != nil {
		testenv.Lacks(t, "%v", err)
	}
	o.GPU = CPU
	if testenv.Device() == "cuda" {
		o.GPU = 0
	}
	e, err := New(l, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func TestConformance(t *testing.T) {
	t.Log(open(t, Options{}))
	conformance.Run(t, func(t *testing.T, r engine.Reducer) engine.Engine { return open(t, Options{Reducer: r}) })
}

func TestExceptionsBecomeErrors(t *testing.T) {
	e := open(t, Options{})
	g := ir.Graph{Layer: "head"}
	x := g.Named(ir.Var, "x", 2, 3)
	_, err := engine.RunOnce(e, &ir.Program{Outputs: []*ir.Node{g.Add(ir.Reshape, []int{7}, ir.Attr{}, x)}})
	if err == nil || !strings.Contains(err.Error(), "reshape in head: reshape failed") {
		t.Error(err)
	}
	testenv.Must(engine.RunOnce(e, &ir.Program{Outputs: []*ir.Node{x}}))
}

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
