package compat_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/scenes"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A recipe says how to make a task's fixture.
type recipe struct {
	writeData func(root string)
	steps     int
	config    string
	// sparse starts from weights that are mostly 0, so that a network that cannot be made small compresses well.
	sparse bool
}

const sharedConfig = `
engine: native
checkpoint: {every: 1, keep: 1}
log: {every: 2, previews: 0, tensorboard: false}
`

var recipes = map[string]recipe{
	"segment": {writeData: squares("labels"), steps: 24, config: `
data: {root: data, crop: [12, 16]}
model: {widths: [4, 4], dropout: 0.1}
train: {batch: 3, ema: 0.5}
optim: {lr: 0.03}
validate: {every: 12}
predict: {previews: false, probabilities: true}`},
	"nuclei": {writeData: squares("instances", "types"), steps: 60, config: `
data: {root: data, crop: [16, 16]}
model: {widths: [8]}
train: {batch: 3}
optim: {lr: 0.03}
validate: {every: 30}
predict: {previews: false}`},
	"stereo": {writeData: func(root string) { folder(root, 2).Stereo() }, steps: 12, config: pairsConfig},
	"flow":   {writeData: func(root string) { folder(root, 2).Flow() }, steps: 12, config: pairsConfig},
	"depth": {writeData: func(root string) { folder(root, 3).Video() }, steps: 6, sparse: true, config: `
data: {root: data, size: [40, 48]}
model: {poses: known, min_depth: 1, max_depth: 20}
loss: {supervised: {weight: 1}, reprojection: {weight: 1}, smoothness: {weight: 0.001}}
train: {batch: 2}
optim: {name: sgd, lr: 0.003, freeze: true, groups: [{params: [depth.decoder.10, depth.encoder.bn1], freeze: false}]}
validate: {every: 0}
predict: {previews: false}`},
	"autoencode": {writeData: func(root string) { folder(root, 3).Photos() }, steps: 16, config: `
data: {root: data, crop: [12, 12]}
model: {widths: [4, 4], latent: 4, codes: 8, code_width: 2}
loss: {start: 2, discriminator: {width: 2, layers: 1}}
train: {batch: 2}
validate: {every: 8}
predict: {previews: false}`},
}

const pairsConfig = `
data: {root: data, crop: [16, 24], synthetic: 0.5, largest: 3}
model: {widths: [4, 4], hidden: 4, reach: 1}
train: {batch: 2}
validate: {every: 6}
predict: {previews: false}`

func folder(root string, train int) scenes.Folder {
	return scenes.Folder{Root: root, Train: train, Val: 1, Height: 16, Width: 24}
}

// squares writes labelled images, with the labels under each of some names.
func squares(targets ...string) func(root string) {
	return func(root string) {
		for split, n := range map[string]int{"train": 4, "val": 1} {
			dir := filepath.Join(root, split)
			Squares(dir, n)
			drawn := filepath.Join(dir, "drawn")
			Check(os.Rename(filepath.Join(dir, "labels"), drawn))
			for _, name := range targets {
				Check(os.CopyFS(filepath.Join(dir, name), os.DirFS(drawn)))
			}
			Check(os.RemoveAll(drawn))
		}
	}
}

func recordMissingFixtures(t *testing.T) {
	for task := range readSchema().cases("task") {
		if slices.Contains(fixturePaths(task), currentFixture(task)) {
			continue
		}
		r, found := recipes[task]
		if !found {
			t.Fatalf("add a recipe for the task %s", task)
		}
		dir, resumed := t.TempDir(), t.TempDir()
		r.writeData(filepath.Join(dir, "data"))
		Write(filepath.Join(dir, "config.yaml"), "task: "+task+sharedConfig+r.config)
		train := []string{"train", "config.yaml", fmt.Sprint("train.steps=", r.steps), "--out", "run"}
		if r.sparse {
			train = append(train, "train.fine_tune="+sparseWeights(t, dir))
		}
		interrupt(t, dir, train, r.steps)
		Check(os.CopyFS(resumed, os.DirFS(dir)))
		finish(t, resumed, dir)

		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		Check(w.AddFS(os.DirFS(dir)))
		Check(w.Close())
		Write(currentFixture(task), archive.String())
	}
}

// interrupt sends a training a signal once it has written a checkpoint in the second half of the run.
func interrupt(t *testing.T, dir string, train []string, steps int) {
	c, folder := command(t, dir, train...), filepath.Join(dir, "run")
	Check(c.Start())
	halfway := func(path string) bool {
		_, numbers := splitNumbers(strings.TrimPrefix(filepath.Base(path), "step-"))
		return int(numbers[0]) >= steps/2
	}
	for began := time.Now(); !slices.ContainsFunc(Must(filepath.Glob(filepath.Join(folder, "checkpoints", "step-*.safetensors"))), halfway); {
		if time.Since(began) > time.Minute {
			t.Fatalf("the run in %s never got halfway", dir)
		}
		time.Sleep(100 * time.Microsecond) // an update takes about a millisecond
	}
	Check(c.Process.Signal(os.Interrupt))
	_ = c.Wait() // it exits with the signal's code
	if s := readStatus(folder); s.State != "stopped" || s.Step >= s.Length {
		t.Fatalf("the signal came too late, so record again: %+v", s)
	}
	Check(os.RemoveAll(filepath.Join(folder, "report.html"))) // which is large, and never read
}

// sparseWeights writes weights in which each filter of a large layer reads one input, and returns their path.
func sparseWeights(t *testing.T, dir string) string {
	out := t.TempDir()
	run(t, dir, "train", "config.yaml", "train.steps=1", "--out", out)
	weights := Must(safetensors.Decode(read(out, "model.safetensors"))).Tensors
	for _, w := range weights {
		switch {
		case len(w.Shape) == 4 && len(w.Values) > 3000:
			clear(w.Values)
			inputs, taps := w.Shape[1], ir.Size(w.Shape[2:])
			for filter := range w.Shape[0] {
				w.Values[(filter*inputs+filter*7%inputs)*taps+filter%taps] = []float32{1, -1, 1, 0.5}[filter%4]
			}
		case len(w.Shape) == 4: // enlarged, so that the result varies over the image
			for i := range w.Values {
				w.Values[i] *= 3
			}
		default:
			for i, x := range w.Values {
				w.Values[i] = float32(math.Round(float64(x)))
			}
		}
	}
	var file bytes.Buffer
	Check((&safetensors.File{Tensors: weights}).Encode(&file))
	path := filepath.Join(t.TempDir(), "sparse.safetensors")
	Write(path, file.String())
	return path
}
