package task

import (
	"errors"
	"image"
)

// A Record is what a run reports about one split at one step.
type Record struct {
	Step     int     // updates made
	Epoch    float64 // passes made over the training data, with their fraction
	Split    string  // "train", a validation set's name, or "average"
	Figures  Figures // empty in a record that only brings pictures
	Tables   []Table
	Pictures map[string]image.Image
}

// A Sink is a logger: it receives a run's records, in order and from one goroutine. A run that
// resumes after a crash repeats the records since its last checkpoint. An error
// ends the run, after a checkpoint.
type Sink interface {
	Write(Record) error
}

// A Moment is a hook: a point in a run at which callbacks are called.
type Moment uint8

// The moments. More may be added, so ignore those that you do not know.
const (
	Started    Moment = iota // before the first update, also when resuming
	Updated                  // after an update that was applied
	EpochEnded               // after an epoch's last update
	Validated                // after all sets have been scored
	Saved                    // after a checkpoint is on the disk
	Finished                 // at the end, but not when interrupted or failed
)

// An Event tells a callback where the run is.
type Event struct {
	Moment  Moment
	Step    int
	Epoch   float64
	Figures Figures // of the update, the epoch, or the monitored validation set
}

// A Callback follows a run. Returning [ErrStop] ends it as if it had reached its
// length; any other error ends it as a failure, after a checkpoint.
type Callback interface {
	Notify(Event) error
}

// ErrStop is what a [Callback] returns to finish the run early.
var ErrStop = errors.New("a callback stopped the run")
