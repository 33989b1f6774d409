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

// pace measures throughput between two log rows.
type pace struct {
	since            time.Time
	samples, updates int
	waited           time.Duration
}

func (p *pace) add(samples int, waited time.Duration) {
	p.samples, p.updates, p.waited = p.samples+samples, p.updates+1, p.waited+waited
}

func (l *loop) trainingFigures(totals task.Totals) task.Figures {
	figures := score.Compute(score.Tallied(l.Learner.Task.Metrics), totals)
	if norm := totals[normTotal]; norm != nil {
		figures["grad_norm"] = norm[0] / norm[1]
	}
	return figures
}

// logTraining reports the updates since the last row and, at its end, the whole epoch.
func (l *loop) logTraining(last *Update, epochEnded bool) {
	r := task.Record{Split: "train", Figures: l.trainingFigures(l.SinceLog)}
	r.Figures["loss_smooth"] = l.smoothLoss()
	r.Figures["skipped"] = float64(l.Step - l.Optim.Applied)
	for i, g := range l.Learner.groups {
		r.Figures[strings.TrimSuffix("lr/"+strings.Join(g.Params, "+"), "/")] = last.LRs[i]
	}
	if l.Learner.scalesLoss() {
		r.Figures["loss_scale"] = l.Optim.Scale.Scale
	}
	r.Figures["seconds"] = l.Seconds
	r.Figures["samples_per_second"] = float64(l.pace.samples) / time.Since(l.pace.since).Seconds()
	r.Figures["data_wait_ms"] = 1000 * l.pace.waited.Seconds() / float64(l.pace.updates)
	l.SinceLog, l.pace = task.Totals{}, pace{since: time.Now()}

	var epoch task.Figures
	if epochEnded {
		epoch = l.trainingFigures(l.SinceEpoch)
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
