package train

import (
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/task"
)

// A Recorder saves a run's checkpoints and results, and shows its messages and progress.
type Recorder interface {
	// Save makes a checkpoint, and the best weights in it the run's model.
	Save(*Snapshot) error
	// BackUpModel keeps the run's model under another name, before a new monitored metric replaces it.
	BackUpModel() error
	// Samples opens the table of one validation's results by sample.
	Samples(set string, step int) (Table, error)
	// Validated follows the last record of a validation.
	Validated(step int) error
	Logf(format string, args ...any)
	ShowProgress(now config.Clock, loss float64)
}

// A Table takes one row for each sample.
type Table interface {
	Write(id string, metrics task.Figures) error
	Close() error
}

// nopRecorder is the recorder of every rank but rank 0.
type nopRecorder struct{}

func (nopRecorder) Save(*Snapshot) error               { return nil }
func (nopRecorder) BackUpModel() error                 { return nil }
func (nopRecorder) Samples(string, int) (Table, error) { return nopRecorder{}, nil }
func (nopRecorder) Validated(int) error                { return nil }
func (nopRecorder) Logf(string, ...any)                {}
func (nopRecorder) ShowProgress(config.Clock, float64) {}
func (nopRecorder) Write(string, task.Figures) error   { return nil }
func (nopRecorder) Close() error                       { return nil }
