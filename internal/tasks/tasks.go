// Package tasks says what a built-in task provides beyond a [task.Task]: how its
// data lies on disk, and how its predictions are written.
package tasks

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/task"
)

// A Kind is one value of the config key task.
type Kind struct {
	Name   string
	Fields []dataset.Field
	// Configure claims the model and loss settings. What it returns builds the task,
	// once the data settings are complete.
	Configure func(*config.Config) (build func() *task.Task, err error)
	// Write saves a prediction at a path that lacks its extension.
	Write func(c *config.Config, path string, prediction data.Sample) error
	// Protocol says how the figures of stipple eval are defined.
	Protocol func(*config.Config) map[string]any
	// Demo writes synthetic data in the ordinary layout, and returns a config for it.
	Demo func(root string) (yaml string, err error)
}
