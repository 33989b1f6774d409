package training

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/mlflow"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/train"
	"github.com/stipple-ml/stipple/task"
)

// reporters show a run to people: run.json, the report and any tracker. All are made from the run's
// folder and can be made again, so their failures are only warnings.
type reporters struct {
	folder  history.Folder
	logf    func(format string, args ...any)
	status  history.Status
	report  *report.Writer
	tracker *mlflow.Tracker
	mlflow  config.MLflow
}

// startReporters takes over the identity of a run that resumes. The state is the one that the loop starts from.
func (k *recorder) startReporters(c *config.Config, resume *resumeState, state train.State) *reporters {
	w := &reporters{folder: history.Folder(k.folder.Dir), logf: k.Logf, mlflow: c.Log.MLflow}
	if !resume.fresh() {
		w.status = w.folder.Status()
		w.status.Planned = resume.record.Planned
		state.Length = resume.record.Loop.Length // until the run trains
		w.note(state)
	}
	if w.status.ID == "" {
		w.status.ID = strings.ToLower(rand.Text()[:16])
	}
	k.reporters = w
	return w
}

// begin is for a run that is about to train.
func (w *reporters) begin(length int, planned []string) {
	w.status.State, w.status.Error = history.Running, ""
	w.status.Host, _ = os.Hostname() // without it, the lock alone tells whether the run lives
	w.status.Length = length
	w.status.Planned = planned
	w.publish()
	w.report = report.Start(w.folder)
	w.track()
}

func (w *reporters) track() {
	if w.tracker == nil && w.mlflow.URL != "" {
		w.tracker = mlflow.Start(w.mlflow, w.folder, w.status.ID)
	}
}

// Write implements [task.Sink]. The tracker reads the folder by itself, but only the loop may use the console.
func (w *reporters) Write(task.Record) error {
	if w.tracker != nil {
		w.tracker.FlushMessages(w.logf)
	}
	return nil
}

// saved follows each checkpoint.
func (w *reporters) saved(s train.State) {
	w.note(s)
	w.publish()
	w.report.Refresh()
}

func (w *reporters) note(s train.State) {
	w.status.Step = s.Step
	w.status.Length = s.Length
	w.status.Best = nil
	if best := s.Best; best.Step >= 0 {
		w.status.Best = &history.Best{Step: best.Step, Set: best.Set}
		if best.Value != nil {
			w.status.Best.Metric, w.status.Best.LowerIsBetter = best.Metric, best.LowerIsBetter
		}
	}
}

// publish reports whether there was anything new.
func (w *reporters) publish() bool {
	if reflect.DeepEqual(w.status, w.folder.Status()) {
		return false
	}
	w.warn(w.folder.SetStatus(w.status))
	return true
}

func (w *reporters) warn(err error) {
	if err != nil {
		w.logf("warning: %v", err)
	}
}

// close leaves a run that had already ended as it is, unless it was killed before it could say so.
func (w *reporters) close(ctx context.Context, failure error) {
	trained := w.report != nil
	_, signalled := errors.AsType[fault.Interrupted](failure)
	switch {
	case failure == nil:
		w.status.State, w.status.Error = history.Finished, ""
	case signalled || errors.Is(failure, context.Canceled):
		w.status.State = history.Stopped
	default:
		w.status.State, w.status.Error = history.Failed, failure.Error()
	}
	w.status.Host = ""
	_, missing := os.Stat(filepath.Join(string(w.folder), runfolder.Report))
	if changed := w.publish(); !trained && (changed || missing != nil) {
		w.report = report.Start(w.folder)
	}
	if w.report != nil {
		w.warn(w.report.Close())
	}
	w.track()
	if w.tracker == nil {
		return
	}
	// A job must not hold its machine for a tracker. But with nothing to train, sending is the job.
	if trained {
		patience := 15 * time.Second
		if ctx.Err() != nil {
			patience = 3 * time.Second
		}
		var cancel func()
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
	}
	err := w.tracker.Close(ctx, w.status.State)
	w.tracker.FlushMessages(w.logf)
	w.warn(err)
}
