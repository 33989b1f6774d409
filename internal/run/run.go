// Package run assembles trainings, predictions and evaluations from configs. The
// command line and the Go API both call it.
package run

import (
	"github.com/stipple-ml/stipple/internal/config"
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
