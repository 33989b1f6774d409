package train

import (
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

func (l *loop) smoothLoss() float64 {
	sum := 0.0
	for _, loss := range l.Recent {
		sum += loss
	}
	return sum / float64(len(l.Recent))
}

// throughput is measured between two log rows.
type throughput struct {
	since            time.Time
	samples, updates int
	waited           time.Duration
}

func (t *throughput) add(samples int, waited time.Duration) {
	t.samples, t.updates, t.waited = t.samples+samples, t.updates+1, t.waited+waited
}

func (l *loop) trainingMetrics(totals task.Totals) task.Figures {
	metrics := score.Compute(score.Tallied(l.Learner.Task.Metrics), totals)
	if norm := totals[normTotal]; norm != nil {
		metrics["grad_norm"] = norm[0] / norm[1]
	}
	return metrics
}

// logTraining reports the updates since the last row and, at its end, the whole epoch.
func (l *loop) logTraining(last *Update, epochEnded bool) {
	r := task.Record{Split: "train", Figures: l.trainingMetrics(l.SinceLog)}
	r.Figures["loss_smooth"] = l.smoothLoss()
	r.Figures["skipped"] = float64(l.Step - l.Optim.Applied)
	for i, g := range l.Learner.groups {
		r.Figures[strings.TrimSuffix("lr/"+strings.Join(g.Params, "+"), "/")] = last.LRs[i]
	}
	if l.Learner.scalesLoss() {
		r.Figures["loss_scale"] = l.Optim.Scale.Scale
	}
	r.Figures["seconds"] = l.Seconds
	r.Figures["samples_per_second"] = float64(l.throughput.samples) / time.Since(l.throughput.since).Seconds()
	r.Figures["data_wait_ms"] = 1000 * l.throughput.waited.Seconds() / float64(l.throughput.updates)
	l.SinceLog, l.throughput = task.Totals{}, throughput{since: time.Now()}

	var epoch task.Figures
	if epochEnded {
		epoch = l.trainingMetrics(l.SinceEpoch)
		for name, value := range epoch {
			r.Figures["epoch_"+name] = value
		}
		l.SinceEpoch = task.Totals{}
	}
	l.record(r)
	if epochEnded {
		l.notify(task.EpochEnded, epoch)
	}
}
