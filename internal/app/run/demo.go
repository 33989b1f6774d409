package run

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/runlog/console"
)

// Demo makes synthetic data in a folder, then trains, predicts and evaluates as a user would.
func Demo(ctx context.Context, taskName, dir string, overrides []string, messages io.Writer) (*Evaluation, error) {
	if launched() {
		return nil, errLaunched
	}
	kind, err := findKind(taskName)
	if err != nil {
		return nil, err
	}
	if kind.Demo == nil {
		return nil, fault.Input("the task %s has no demo", taskName)
	}
	header := "# The config of stipple demo " + taskName + ". Its data is synthetic.\n"
	config := filepath.Join(dir, "demo.yaml")
	root := filepath.Join(dir, "data")
	run := filepath.Join(dir, "run")
	if text, _ := os.ReadFile(config); !strings.HasPrefix(string(text), header) {
		for _, path := range []string{config, root, run} {
			if _, err := os.Lstat(path); err == nil {
				return nil, fault.Input("%s exists and is not the %s demo's: choose another --out", path, taskName)
			}
		}
	}
	// Marking the folder first lets an interrupted demo be run again.
	if err := atomicfile.Publish(config, atomicfile.Text(header)); err != nil {
		return nil, fault.Input("cannot create --out: %w", err)
	}
	out := console.New(messages)
	out.Logf("Drawing synthetic images in %s. They are made up, so the scores say nothing about real data.", root)
	yaml, err := kind.Demo(root)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.Publish(config, atomicfile.Text(header+yaml)); err != nil {
		return nil, err
	}

	show := func(words ...[]string) { out.Logf("\n$ stipple %s", strings.Join(slices.Concat(words...), " ")) }
	show([]string{"train", config}, overrides, []string{"--out", run})
	if _, err := Train(ctx, Training{Source: config, Overrides: overrides, Out: run, Messages: messages}); err != nil {
		return nil, err
	}
	forModel := slices.DeleteFunc(slices.Clone(overrides), func(setting string) bool {
		key, _, _ := strings.Cut(setting, "=")
		return !concernsEngine(key)
	})
	inputs, predictions := filepath.Join(root, "val"), filepath.Join(dir, "predictions")
	show([]string{"predict", run, inputs}, forModel, []string{"--out", predictions})
	err = Predict(ctx, Usage{Model: run, Inputs: []string{inputs}, Overrides: forModel, Out: predictions, Messages: messages})
	if err != nil {
		return nil, err
	}
	show([]string{"eval", run, root}, forModel)
	return Evaluate(ctx, Usage{Model: run, Inputs: []string{root}, Overrides: forModel, Messages: messages})
}
