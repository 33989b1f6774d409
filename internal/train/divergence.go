package train

import (
	"errors"
	"fmt"
	"math"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/task"
)

// A finite update can still ruin the weights, and only the next one would show it. So before weights are
// validated or saved, they get a dry run on the last batch that was applied. That batch is known to be
// good, so a failure is theirs.

// A dryRun is an update without its optimiser step.
type dryRun struct {
	loss              float64
	forward, backward bool // whether each pass was finite
}

func (l *Learner) dryRun(u *Update) (dryRun, error) {
	const lossOutput = "loss"
	p := l.phaseAt(u.Before)
	_, last, err := l.accumulate(p, u.Batch, u.scalars)
	if err != nil {
		return dryRun{}, err
	}
	check, err := l.checks.Get(fmt.Sprint(p), func() (*program.Program, error) {
		b := &program.Builder{}
		_, squares := l.clippedGradients(b, u.subgroups)
		_, forward := l.pendingBuffers(b, last.changed)
		outputs := task.Nodes{lossOutput: b.Var(lossVar), forwardOutput: forward, normOutput: graph.Sqrt(squares)}
		return program.Compile(l.Engine, program.Mode{}, outputs, nil)
	})
	if err != nil {
		return dryRun{}, err
	}
	results, err := check.Run(u.scalars)
	if err == nil {
		err = l.Engine.Sync()
	}
	if err != nil {
		return dryRun{}, err
	}
	return dryRun{
		loss: float64(results[lossOutput].Values[0]), forward: results[forwardOutput].Values[0] != 0,
		backward: u.scaled || tensor.Finite(results[normOutput].Values...), // scaled gradients overflow now and then
	}, nil
}

// health is what the loop knows of its weights.
type health struct {
	unchecked *Update // the last that was applied, until the dry run
	stalled   bool    // the next update has failed, and stopped the run
	diverged  bool    // they cannot take a step, and are never saved
	savedAt   *int    // the step of the newest checkpoint
	soundAt   *int    // and of the newest that is beyond doubt
}

// explosion is the growth of the loss, since the first update, that is taken for the start of divergence.
const explosion = 1e4

// checkWeights needs the updates to have been drained.
func (l *loop) checkWeights() error {
	if u := l.unchecked; u != nil {
		run, err := l.Learner.dryRun(u)
		if err != nil {
			return err
		}
		exploded := run.loss > explosion*max(math.Abs(l.FirstLoss), 1)
		l.unchecked = nil
		l.Unstable = exploded || !run.backward
		l.diverged = !run.forward || exploded && !run.backward
	}
	l.diverged = l.diverged || l.stalled && l.Unstable && l.dirty
	return nil
}

// resumeAdvice says where the run stands, when its weights are not saved.
func (l *loop) resumeAdvice() string {
	if l.soundAt == nil && l.savedAt != nil {
		return "start again with a lower optim.lr and another --out"
	} else if l.soundAt == nil {
		return "there is no checkpoint, so the same command with a lower optim.lr starts again"
	}
	return fmt.Sprintf("the same command with a lower optim.lr resumes from step %d", *l.soundAt)
}

func (l *loop) divergence() string {
	return fmt.Sprintf("the run has diverged: the weights of step %d cannot take another step, so they are not saved", l.Step)
}

func (l *loop) divergenceError() error {
	return cluster.OnAllRanks(errors.New(l.divergence() + "; " + l.resumeAdvice()))
}

// Spared lists the steps whose checkpoints must be kept, besides the newest few.
func (s State) Spared() []int {
	if s.Fallback == nil {
		return []int{s.Best.Step}
	}
	return []int{s.Best.Step, *s.Fallback}
}
