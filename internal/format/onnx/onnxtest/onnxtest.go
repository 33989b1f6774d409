// Package onnxtest has ONNX's checker and ONNX Runtime judge exported files.
package onnxtest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// tolerance is the error allowed, relative to the largest value of an output.
const tolerance = 1e-4

// A Trial is inputs and the outputs that they should give, channels-last and by their names in the file.
type Trial struct{ Inputs, Want map[string]tensor.Tensor }

// A File is an exported model under test.
type File struct {
	Name, Path string
	Trials     []Trial
}

// A Summary is what Python found in a file.
type Summary struct {
	Error     string
	Metadata  map[string]string
	Shapes    map[string]string // of inputs and outputs, such as "batch 3 height width"
	Operators map[string]int
	Weights   []string
}

// Run checks and runs all files in one process, and returns their summaries by name.
func Run(t *testing.T, files ...File) map[string]Summary {
	dir := t.TempDir()
	path := func(file, trial int, part string) string {
		return filepath.Join(dir, fmt.Sprint(file, "-", trial, part))
	}
	var jobs []map[string]any
	for i, f := range files {
		trials := [][]string{}
		for j, trial := range f.Trials {
			Check(atomicfile.Publish(path(i, j, "in"), (&safetensors.File{Tensors: trial.Inputs}).Encode))
			trials = append(trials, []string{path(i, j, "in"), path(i, j, "out")})
		}
		jobs = append(jobs, map[string]any{"model": f.Path, "trials": trials})
	}
	Write(filepath.Join(dir, "jobs.json"), string(Must(json.Marshal(jobs))))
	var list []Summary
	Check(json.Unmarshal(Python(t, "onnxruntime", "oracles.run_onnx", filepath.Join(dir, "jobs.json")), &list))

	summaries := map[string]Summary{}
	for i, f := range files {
		summaries[f.Name] = list[i]
		t.Run(f.Name, func(t *testing.T) {
			if list[i].Error != "" {
				t.Fatal(list[i].Error)
			}
			for j, trial := range f.Trials {
				got := Must(safetensors.Decode(Must(os.ReadFile(path(i, j, "out"))))).Tensors
				for name, want := range trial.Want {
					if !slices.Equal(got[name].Shape, want.Shape) {
						t.Fatalf("%s has shape %v, want %v", name, got[name].Shape, want.Shape)
					}
					golden.Close(t, fmt.Sprint(name, want.Shape), got[name].Values, want.Values, tolerance)
				}
			}
		})
	}
	return summaries
}
