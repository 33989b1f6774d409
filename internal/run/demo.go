package run

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/disk"
	"github.com/stipple-ml/stipple/internal/fault"
)

const demoHeader = "# The demo's config. Its data is synthetic.\n"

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
	config := filepath.Join(dir, "demo.yaml")
	root := filepath.Join(dir, "data")
	run := filepath.Join(dir, "run")
	if text, _ := os.ReadFile(config); !strings.HasPrefix(string(text), demoHeader) {
		for _, path := range []string{config, root, run} {
			if _, err := os.Lstat(path); err == nil {
				return nil, fault.Input("%s exists and is not the demo's: choose another --out", path)
			}
		}
	}
	// Marking the folder first lets an interrupted demo be run again.
	if err := disk.Publish(config, disk.Text(demoHeader)); err != nil {
		return nil, fault.Input("cannot create --out: %w", err)
	}
	out := console.New(messages)
	out.Say("Drawing synthetic images in %s. They are made up, so the scores say nothing about real data.", root)
	yaml, err := kind.Demo(root)
	if err != nil {
		return nil, err
	}
	if err := disk.Publish(config, disk.Text(demoHeader+yaml)); err != nil {
		return nil, err
	}

	out.Say("\n$ stipple train %s --out %s", strings.Join(append([]string{config}, overrides...), " "), run)
	if _, err := Train(ctx, Training{Source: config, Overrides: overrides, Out: run, Messages: messages}); err != nil {
		return nil, err
	}
	inputs, predictions := filepath.Join(root, "val"), filepath.Join(dir, "predictions")
	out.Say("\n$ stipple predict %s %s --out %s", run, inputs, predictions)
	if err := Predict(ctx, Usage{Model: run, Inputs: []string{inputs}, Out: predictions, Messages: messages}); err != nil {
		return nil, err
	}
	out.Say("\n$ stipple eval %s %s", run, root)
	return Evaluate(ctx, Usage{Model: run, Inputs: []string{root}, Messages: messages})
}
