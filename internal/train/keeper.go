package train

import (
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/task"
)

// A Keeper stores a run and talks to its user.
type Keeper interface {
	// Save makes a checkpoint, and the best weights in it the run's model.
	Save(*Snapshot) error
	// SetModelAside keeps the run's model under another name, before a new criterion replaces it.
	SetModelAside() error
	// Samples opens the table of one validation's results by sample.
	Samples(set string, step int) (Table, error)
	// Validated follows the last record of a validation.
	Validated(step int) error
	Say(format string, args ...any)
	Show(now config.Clock, loss float64)
}

// A Table takes one row for each sample.
type Table interface {
	Write(id string, figures task.Figures) error
	Close() error
}

// silent is the keeper of every worker but the leader.
type silent struct{}

func (silent) Save(*Snapshot) error               { return nil }
func (silent) SetModelAside() error               { return nil }
func (silent) Samples(string, int) (Table, error) { return silent{}, nil }
func (silent) Validated(int) error                { return nil }
func (silent) Say(string, ...any)                 {}
func (silent) Show(config.Clock, float64)         {}
func (silent) Write(string, task.Figures) error   { return nil }
func (silent) Close() error                       { return nil }
