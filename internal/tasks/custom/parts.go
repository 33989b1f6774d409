// Package custom holds what a Go program adds to Stipple, and fits it into a run. The
// interfaces are described where the root package exports them.
package custom

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/task"
)

type (
	loss         interface{ Terms(task.Pass) []task.Term }
	metric       interface{ Metric() task.Metric }
	augmentation interface {
		Augment(data.Sample, *rand.Rand) data.Sample
	}
	supplier interface {
		Open(root string) (train, val data.Dataset, err error)
	}
)

// Registered has the parts that the section custom can name.
var Registered tasks.Registry[any]

// Parts are those that a config names, with their settings, in order of name.
type Parts struct {
	losses        []loss
	metrics       []metric
	augmentations []augmentation
	Data          dataset.Supplier
}

// Claim checks the section custom. One part may be of several kinds.
func Claim(c *config.Config) (p Parts, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Custom)) {
		if names := Registered.Names(); !slices.Contains(names, name) {
			return p, c.Errorf("custom."+name, "is not in this program, which has registered %v: use the one that registers it",
				names)
		}
		part := Registered.New(name)
		if err := c.ClaimCustom(name, part); err != nil {
			return p, err
		}
		p.losses, p.metrics, p.augmentations = appendIf(p.losses, part), appendIf(p.metrics, part), appendIf(p.augmentations, part)
		if source, ok := part.(supplier); ok && p.Data != nil {
			return p, c.Errorf("custom."+name, "is a second source of data: keep one")
		} else if ok {
			p.Data = source.Open
		}
	}
	return p, nil
}

func appendIf[T any](list []T, part any) []T {
	if typed, ok := part.(T); ok {
		return append(list, typed)
	}
	return list
}

// Amend adds the metrics to a task, and puts any losses in place of its first objective's.
func (p Parts) Amend(t *task.Task) {
	for _, m := range p.metrics {
		t.Metrics = append(t.Metrics, m.Metric())
	}
	if p.losses != nil {
		t.Objectives[0].Loss = func(pass task.Pass) (terms []task.Term) {
			for _, l := range p.losses {
				terms = append(terms, l.Terms(pass)...)
			}
			return terms
		}
	}
}

// After adds the augmentations to a task's own.
func (p Parts) After(first loader.Transform) loader.Transform {
	return func(s data.Sample, r *rand.Rand) data.Sample {
		s = first(s, r)
		for _, a := range p.augmentations {
			s = a.Augment(s, r)
		}
		return s
	}
}
