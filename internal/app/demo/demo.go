// Package demo runs a task from start to finish on synthetic data.
package demo

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/console"
)

// Run makes synthetic data in a folder, then trains, predicts and evaluates as a user would.
func Run(ctx context.Context, taskName, dir string, overrides []string, messages io.Writer) (*inference.Evaluation, error) {
	if err := platform.RequireSingleProcess(); err != nil {
		return nil, err
	}
	kind, err := recipe.FindKind(taskName)
	if err != nil {
		return nil, err
	}
	if kind.Demo == nil {
		return nil, fault.Input("the task %s has no demo", taskName)
	}
	header := "# The config of stipple demo " + taskName + ". Its data is synthetic.\n"
	file := filepath.Join(dir, "demo.yaml")
	root := filepath.Join(dir, "data")
	run := filepath.Join(dir, "run")
	if text, _ := os.ReadFile(file); !strings.HasPrefix(string(text), header) {
		for _, path := range []string{file, root, run} {
			if _, err := os.Lstat(path); err == nil {
				return nil, fault.Input("%s exists and is not the %s demo's: choose another --out", path, taskName)
			}
		}
	}
	// Marking the folder first lets an interrupted demo be run again.
	if err := atomicfile.Publish(file, atomicfile.Text(header)); err != nil {
		return nil, fault.Input("cannot create --out: %w", err)
	}
	out := console.New(messages)
	out.Logf("Drawing synthetic images in %s. They are made up, so the scores say nothing about real data.", root)
	yaml, err := kind.Demo(root)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.Publish(file, atomicfile.Text(header+yaml)); err != nil {
		return nil, err
	}

	show := func(words ...[]string) { out.Logf("\n$ stipple %s", strings.Join(slices.Concat(words...), " ")) }
	show([]string{"train", file}, overrides, []string{"--out", run})
	if _, err := training.Train(ctx, training.Options{Source: file, Overrides: overrides, Out: run, Messages: messages}); err != nil {
		return nil, err
	}
	defaults, err := recipe.FromSettings()
	if err != nil {
		return nil, err
	}
	forModel := slices.DeleteFunc(slices.Clone(overrides), func(setting string) bool {
		key, _, _ := strings.Cut(setting, "=")
		return strings.Contains(key, ".") || !defaults.Is(key, config.Overridable) // all but the engine's keys
	})
	inputs, predictions := filepath.Join(root, "val"), filepath.Join(dir, "predictions")
	show([]string{"predict", run, inputs}, forModel, []string{"--out", predictions})
	err = inference.Predict(ctx, inference.Options{Model: run, Inputs: []string{inputs}, Overrides: forModel, Out: predictions, Messages: messages})
	if err != nil {
		return nil, err
	}
	show([]string{"eval", run, root}, forModel)
	return inference.Evaluate(ctx, inference.Options{Model: run, Inputs: []string{root}, Overrides: forModel, Messages: messages})
}
