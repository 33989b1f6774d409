// Package tasks says what a built-in task provides beyond a [task.Task]: how its
// data lies on disk, what it plans, and how its predictions are written.
package tasks

import (
	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/predict"
	"github.com/stipple-ml/stipple/task"
)

// A Kind is one value of the config key task.
type Kind struct {
	Name   string
	Schema dataset.Schema
	// Target is the field that another tool's predictions stand for.
	Target string
	// Configure claims the model, loss and eval settings, and suggests the task's own defaults.
	Configure func(*config.Config) (Setup, error)
	// Demo writes synthetic data in the ordinary layout, and returns a config for it.
	Demo func(root string) (yaml string, err error)
}

// A Setup is a task with its config.
type Setup interface {
	// Plan suggests the settings that suit some surveyed data.
	Plan(*dataset.Sets)
	// Task builds the task, once the data settings are complete.
	Task() (*task.Task, error)
	// Scoring gives the metrics that only stipple eval takes the time for, and how its figures are defined.
	Scoring() (metrics []task.Metric, protocol map[string]any)
	// Results writes predictions into a folder.
	Results(dir string) Results
}

// Results saves predictions.
type Results interface {
	// Watch may attach itself to the job that is about to predict a case.
	Watch(*predict.Job)
	Write(c *dataset.Case, prediction data.Sample) error
	// Close writes what covers all cases.
	Close() error
}

// Subfolders lists where results may lie, within their folder.
var Subfolders = []string{"", "previews", "probabilities", "entropy"}
