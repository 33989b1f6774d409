package train

import (
	"fmt"

	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// An engine may run behind the loop. Settling waits for it, and reads the results
// of the updates started since the last time. When that happens changes no result.

// mustSettle reports whether the next update, or someone watching, needs the results so far.
func (l *loop) mustSettle() bool {
	const mostUpdates, mostSeconds = 32, 1
	return l.Learner.mayGoOn() || len(l.Callbacks) > 0 || len(l.unsettled) >= mostUpdates || l.Seconds > l.settledAt+mostSeconds
}

func (l *loop) settle() error {
	if len(l.unsettled) == 0 {
		return nil
	}
	if err := l.Learner.Engine.Sync(); err != nil {
		return err
	}
	updates := l.unsettled
	l.unsettled, l.settledAt = nil, l.Seconds
	own := make([]task.Totals, len(updates))
	for i, u := range updates {
		own[i] = u.Totals()
	}
	all := cluster.AllGather(l.world(), own)
	for i, u := range updates {
		if u.UpdateScale(&l.Optim.Scale) {
			u.Revert(&l.Optim)
		} else if u.Applied() {
			totals := task.Totals{}
			for _, worker := range all {
				totals.Add(worker[i])
			}
			l.absorb(u, totals)
		} else if err := l.reject(updates[i:]); err != nil {
			return err
		}
	}
	l.Recorder.ShowProgress(l.now, l.smoothLoss())
	return nil
}

const normTotal = "gradient norm"

func (l *loop) absorb(u *Update, totals task.Totals) {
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
	losses := score.Losses(totals)
	if loss, ok := losses["loss"]; ok && tensor.Finite(loss) {
		l.Recent = append(l.Recent[max(len(l.Recent)+1-l.Config.Log.Window, 0):], loss)
	}
	l.notify(task.Updated, losses)
}

// reject handles an update that was not finite, and those started after it, which
// the engine has not applied either. To stop, it goes back to just before that update.
func (l *loop) reject(updates []*Update) error {
	const mostFailures, diagnosed = 100, 3
	u := updates[0]
	for _, later := range updates {
		later.Revert(&l.Optim)
	}
	stopping := l.Config.Train.NonFinite == "stop" || l.Failures+1 >= mostFailures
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
	l.now = l.clock()
	if l.Config.Train.NonFinite == "stop" {
		return cluster.OnAllRanks(fmt.Errorf("%s. It was not applied. Check those samples or set train.non_finite=skip; "+
			"if the loss had been growing, start again with a lower optim.lr and another --out", problem))
	}
	return cluster.OnAllRanks(fmt.Errorf("%s. That is %d in a row: check the data, or start again with a lower optim.lr",
		problem, mostFailures))
}
