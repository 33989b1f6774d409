// Package run assembles trainings, predictions and evaluations from configs. The
// command line and the Go API both call it.
package run

import (
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/native"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/segment"
	"github.com/stipple-ml/stipple/task"
)

var kinds = []tasks.Kind{segment.Kind}

func findKind(name string) (tasks.Kind, error) {
	var names []string
	for _, kind := range kinds {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return tasks.Kind{}, fault.Unknown("task", name, names)
}

// A recipe is a config that its task has checked.
type recipe struct {
	*config.Config
	kind  tasks.Kind
	build func() *task.Task
}

// newRecipe takes the results of loading a config.
func newRecipe(c *config.Config, err error) (*recipe, error) {
	if err != nil {
		return nil, err
	}
	r := &recipe{Config: c}
	if r.kind, err = findKind(c.Task); err != nil {
		return nil, c.Errorf("task", "names an %v", err)
	}
	r.build, err = r.kind.Configure(c)
	return r, err
}

func openEngine(c *config.Config) (engine.Engine, error) {
	switch {
	case c.Engine == "torch":
		return nil, c.Errorf("engine", "is torch, which this version does not have: use native")
	case c.Device != "auto" && c.Device != "cpu":
		return nil, c.Errorf("device", "is %s, but the native engine runs on the CPU", c.Device)
	case c.Precision != "fp32":
		return nil, c.Errorf("precision", "is %s, but the native engine has only fp32", c.Precision)
	}
	options := native.Options{Threads: c.Threads}
	if c.InstructionSet != "auto" {
		options.InstructionSet = c.InstructionSet
	}
	e, err := native.New(options)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	return e, nil
}
