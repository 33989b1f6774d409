package train

import (
	"fmt"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/task"
)

// State is all that the loop must remember, apart from tensors. It is part of the
// checkpoint format. There is no RNG state in it, because randomness is keyed by position.
type State struct {
	Step     int             `json:"step"`
	Length   int             `json:"length"` // in updates, or 0
	Position loader.Position `json:"position"`
	Seconds  float64         `json:"seconds"`
	Optim    OptimState      `json:"optimisers"`
	Failures int             `json:"failures"` // updates skipped in a row

	FirstLoss float64 `json:"first_loss,omitempty"`
	// Unstable says that the loss has exploded, or that the weights give gradients that are not finite.
	Unstable bool `json:"unstable,omitempty"`
	// Fallback is the step of the last sound checkpoint, if this one is unstable or its next update has failed.
	Fallback *int `json:"fallback,omitempty"`

	ValidationDue bool `json:"validation_due"`
	Validated     int  `json:"validated"` // the step of the last validation, or -1
	Best          Best `json:"best"`

	Recent          []float64   `json:"recent_losses"`
	SinceLog        task.Totals `json:"since_log"`
	SinceEpoch      task.Totals `json:"since_epoch"`
	SinceValidation task.Totals `json:"since_validation"`
}

// Best tracks the weights that the run's model will have.
type Best struct {
	Step          int      `json:"step"` // or -1
	Value         *float64 `json:"value"`
	Set           string   `json:"set"`
	Metric        string   `json:"figure"`
	LowerIsBetter bool     `json:"lower_is_better"`
	Diverged      bool     `json:"diverged"`  // even these weights give outputs that are not finite
	Monitor       string   `json:"criterion"` // only to compare: it changes when scores stop being comparable

	// Findings are the task's diagnosis of these weights, on the validation data. An older checkpoint has not been Diagnosed.
	Findings  []string `json:"findings,omitempty"`
	Diagnosed bool     `json:"diagnosed"`

	// Early stopping has its own best score, which only moves by more than min_delta, and counts the validations since.
	EarlyStopBest *float64 `json:"mark"`
	WaitCount     int      `json:"stale"`
}

// Ended reports whether the run had come to its end, by the config that it had then.
func (s State) Ended(c *config.Config) bool {
	limit, patience := c.Train.MaxTime.Amount, c.Validate.Patience
	return s.Length > 0 && s.Step >= s.Length || limit > 0 && s.Seconds >= limit || patience > 0 && s.Best.WaitCount >= patience
}

// Rename keeps the best score for a validation set that has a new digest, and the same content.
func (b *Best) Rename(oldDigest, newDigest string) {
	b.Monitor = strings.ReplaceAll(b.Monitor, oldDigest, newDigest)
}

func newState() State {
	return State{
		Validated: -1, Best: Best{Step: -1}, SinceLog: task.Totals{}, SinceEpoch: task.Totals{}, SinceValidation: task.Totals{},
	}
}

// A Snapshot is the resume state of a run between two updates: what a checkpoint holds.
type Snapshot struct {
	State   State
	Tensors checkpoint.Tensors
}

func (l *loop) snapshot() (*Snapshot, error) {
	tensors, err := l.Learner.Tensors(func(string) bool { return true })
	if err != nil {
		return nil, err
	}
	for name, value := range l.bestWeights {
		tensors[checkpoint.Best+name] = value
	}
	return &Snapshot{l.State, tensors}, nil
}

func (l *loop) restore(s *Snapshot) error {
	if match := s.Tensors.WithPrefix("").Match(l.Learner.Variables); !match.Complete() || len(match.Unexpected) > 0 {
		return fmt.Errorf("the checkpoint does not fit the model: %s", match)
	}
	l.State, l.bestWeights = s.State, s.Tensors.WithPrefix(checkpoint.Best)
	l.savedAt, l.soundAt = new(l.Step), l.Fallback
	if !l.Unstable && l.Fallback == nil {
		l.soundAt = l.savedAt
	}
	l.Position = l.Loader.Wrap(l.Position) // the epoch may have shrunk
	return l.Learner.Restore(s.Tensors)
}
