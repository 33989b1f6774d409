package testenv

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Eventful writes data and a config that turns on everything with state to lose,
// and returns the config's path. The run stops early, well before its length.
func Eventful(dir string) string {
	Squares(filepath.Join(dir, "data", "train"), 11)
	Squares(filepath.Join(dir, "data", "val"), 2)
	path := filepath.Join(dir, "eventful.yaml")
	Check(os.WriteFile(path, []byte(`
engine: native
data: {root: data, crop: [12, 16]}
augment: {flip: [x, y], transpose: true}
model: {widths: [8, 8], dropout: 0.2}
train: {steps: 200, batch: 4, accumulate: 2, ema: 0.8}
optim:
  lr: 0.03
  clip_norm: 1
  schedule: {name: plateau, patience: 0, gamma: 0.5, threshold: 0.2, warmup: 2}
  groups: [{params: [encoder.0], name: sgd, freeze: {from: 5, until: 8}}]
validate: {every: 4, before: true, flip: true, patience: 3, min_delta: 0.05}
checkpoint: {every: 5, keep: 2}
log: {every: 2, previews: 1}
`), 0o666))
	return path
}

// Rows reads a run's metrics, without the timings.
func Rows(run string) (rows []map[string]any) {
	for line := range bytes.Lines(Must(os.ReadFile(filepath.Join(run, "metrics.jsonl")))) {
		var row map[string]any
		Check(json.Unmarshal(line, &row))
		for _, timing := range []string{"seconds", "samples_per_second", "data_wait_ms"} {
			delete(row, timing)
		}
		rows = append(rows, row)
	}
	return rows
}

// SameRun fails unless two runs have the same model, byte for byte, and the same metrics.
func SameRun(t testing.TB, got, want string) {
	t.Helper()
	if diff := cmp.Diff(Rows(want), Rows(got)); diff != "" {
		t.Fatalf("the metrics differ:\n%.2000s", diff)
	}
	if !bytes.Equal(Must(os.ReadFile(filepath.Join(got, "model.safetensors"))), Must(os.ReadFile(filepath.Join(want, "model.safetensors")))) {
		t.Fatal("the models differ")
	}
}

// LastMetric returns a metric from the last row that a run logged for a split.
func LastMetric(run, split, name string) float64 {
	var last map[string]any
	for _, row := range Rows(run) {
		if row["split"] == split {
			last = row
		}
	}
	return last[name].(float64)
}

// Warns reports whether a run warned of anything but a degenerate model, which most tiny runs end with.
func Warns(said string) bool {
	return strings.Count(said, "warning") > strings.Count(said, ", the best model ")
}

// SameFiles compares two folders, and all within them, byte for byte.
func SameFiles(t testing.TB, got, want string) {
	t.Helper()
	read := func(root string) map[string]string {
		files := map[string]string{}
		Check(fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, err error) error {
			if err == nil && !d.IsDir() && d.Name() != ".stipple-source" { // which has the paths of the model and the inputs
				files[name] = string(Must(os.ReadFile(filepath.Join(root, name))))
			}
			return err
		}))
		return files
	}
	found, wanted := read(got), read(want)
	for name, content := range wanted {
		if found[name] != content {
			t.Errorf("%s differs", name)
		}
	}
	if len(found) != len(wanted) || len(found) == 0 {
		t.Errorf("%d files, want %d", len(found), len(wanted))
	}
}
