package train

import (
	"cmp"
	"fmt"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// An engine runs asynchronously, as a CUDA stream does. Draining synchronises with it, and reads
// the results of the updates in flight. When that happens changes no result.

// mustDrain reports whether the next update, a callback or the progress bar needs the results so far.
func (l *loop) mustDrain() bool {
	const maxUpdates, maxSeconds = 32, 1
	return l.Learner.skipsNonFinite() || len(l.Callbacks) > 0 || len(l.inFlight) >= maxUpdates || l.Seconds > l.drainedAt+maxSeconds
}

func (l *loop) drain() error {
	if len(l.inFlight) == 0 {
		return nil
	}
	if err := l.Learner.Engine.Sync(); err != nil {
		return err
	}
	updates := l.inFlight
	l.inFlight, l.drainedAt = nil, l.Seconds
	l.refreshData()
	local := make([]task.Totals, len(updates))
	for i, u := range updates {
		local[i] = u.Totals()
	}
	all := cluster.AllGather(l.world(), local)
	for i, u := range updates {
		if u.UpdateScale(&l.Optim.Scale) {
			u.Revert(&l.Optim)
		} else if u.Applied() {
			totals := task.Totals{}
			for _, rank := range all {
				totals.Add(rank[i])
			}
			l.recordApplied(u, totals)
		} else if err := l.handleNonFinite(updates[i:]); err != nil {
			return err
		}
	}
	l.Recorder.ShowProgress(l.now, l.smoothLoss())
	return nil
}

const normTotal = "gradient norm"

func (l *loop) recordApplied(u *Update, totals task.Totals) {
	for name, values := range totals {
		if !tensor.Finite(values...) { // a tally; it would spoil every later sum
			delete(totals, name)
		}
	}
	totals[normTotal] = []float64{u.gradientNorm(), 1}
	l.SinceLog.Add(totals)
	l.SinceEpoch.Add(totals)
	l.SinceValidation.Add(totals)
	l.Failures = 0
	l.unchecked, l.diverged = u, false
	losses := score.Losses(totals)
	if loss, ok := losses["loss"]; ok && tensor.Finite(loss) {
		l.FirstLoss = cmp.Or(l.FirstLoss, loss)
		l.Recent = append(l.Recent[max(len(l.Recent)+1-l.Config.Log.Window, 0):], loss)
	}
	l.notify(task.Updated, losses)
}

// handleNonFinite handles an update that was not finite, and those started after it, which
// the engine has not applied either. To stop, it goes back to just before that update.
func (l *loop) handleNonFinite(updates []*Update) error {
	const maxFailures, diagnosed = 100, 3
	u := updates[0]
	for _, later := range updates {
		later.Revert(&l.Optim)
	}
	stopping := l.Config.Train.NonFinite == "stop" || l.Failures+1 >= maxFailures
	cause := l.Learner.onSamples(u)
	if stopping || l.Failures < diagnosed {
		if found, err := l.Learner.diagnose(u); err == nil {
			cause = found
		} else if l.world().Distributed() {
			return err
		} else {
			cause += fmt.Sprintf(" (finding the operation failed: %v)", err)
		}
	}
	problem := fmt.Sprintf("the loss or a gradient is not finite in update %d: %s", u.Before.Step+1, cause)
	if !stopping {
		l.Failures++
		l.Recorder.Logf("skipping: %s", problem)
		return nil
	}
	l.Step = u.Before.Step
	l.Position = u.from
	l.ValidationDue = false
	l.stalled = true
	l.now = l.clock()
	if err := l.checkWeights(); err != nil {
		return err
	}
	switch {
	case l.diverged || l.Unstable:
		return cluster.OnAllRanks(fmt.Errorf("%s. The weights have diverged: %s", problem, l.resumeAdvice()))
	case l.Config.Train.NonFinite == "stop":
		return cluster.OnAllRanks(fmt.Errorf("%s. It was not applied. Check those samples or set train.non_finite=skip; "+
			"if the loss had been growing, lower optim.lr", problem))
	}
	return cluster.OnAllRanks(fmt.Errorf("%s. That is %d in a row: check the data, or lower optim.lr", problem, maxFailures))
}
