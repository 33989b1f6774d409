// Package mlflow copies a run to an MLflow server. It follows the run's folder in the
// background and asks the server what it already has, so training never waits for it,
// and nothing is lost to an outage or doubled by a resume.
package mlflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// A Tracker keeps one run up to date on the server.
type Tracker struct {
	settings config.MLflow
	folder   history.Folder
	id       string
	remote   *remote // nil after a failure
	link     string

	messages chan string
	closing  chan string // the run's last state
	closed   chan error
	cancel   context.CancelCauseFunc
}

// Exponential backoff: the pause between syncs doubles while they fail.
const minBackoff, maxBackoff = 2 * time.Second, time.Minute

// Start follows the run with an id. The Tracker must be closed.
func Start(settings config.MLflow, folder history.Folder, id string) *Tracker {
	ctx, cancel := context.WithCancelCause(context.Background())
	t := &Tracker{
		settings: settings, folder: folder, id: id,
		messages: make(chan string, 16), closing: make(chan string, 1), closed: make(chan error), cancel: cancel,
	}
	go t.work(ctx)
	return t
}

// FlushMessages passes on what the user should know. It does not wait.
func (t *Tracker) FlushMessages(logf func(format string, args ...any)) {
	for len(t.messages) > 0 {
		logf("%s", <-t.messages)
	}
}

func (t *Tracker) queueMessage(format string, args ...any) {
	select {
	case t.messages <- fmt.Sprintf(format, args...):
	default:
	}
}

// Close sends what is left and the run's last state, until ctx ends.
func (t *Tracker) Close(ctx context.Context, state string) error {
	defer t.cancel(nil)
	defer context.AfterFunc(ctx, func() { t.cancel(errors.New("there was no time to wait for it")) })()
	t.closing <- state
	if err := <-t.closed; err != nil {
		return fmt.Errorf("MLflow at %s lacks part of the run (%w): the same command again sends the rest", t.settings.URL, err)
	}
	return nil
}

func (t *Tracker) work(ctx context.Context) {
	for pause := minBackoff; ; {
		err := t.sync(ctx, history.Running)
		switch failing := pause > minBackoff; {
		case err != nil && !failing && ctx.Err() == nil:
			t.queueMessage("warning: cannot log to MLflow at %s (%v); training goes on, and it will be tried again", t.settings.URL, err)
		case err == nil && failing:
			t.queueMessage("MLflow has caught up")
		}
		pause = min(2*pause, maxBackoff)
		if err == nil {
			pause = minBackoff
		}
		select {
		case <-time.After(pause):
		case state := <-t.closing:
			err := t.sync(ctx, state)
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			t.closed <- err
			return
		}
	}
}

// sync sends what is new, metrics first. After a failure nothing is assumed of what arrived.
func (t *Tracker) sync(ctx context.Context, state string) error {
	r := t.remote
	fresh := t.remote == nil
	ended := state != history.Running
	t.remote = nil
	if fresh {
		var err error
		r, err = connect(ctx, client(t.settings.URL), cmp.Or(t.settings.Experiment, "stipple"), t.id, t.folder)
		if err != nil {
			return err
		}
		t.announce(r)
	}
	err := r.sendMetrics(ctx)
	if err == nil && (fresh || ended) {
		err = r.sendState(ctx, state)
	}
	if err == nil && fresh {
		err = r.sendFile(ctx, runfolder.Config)
	}
	if err == nil {
		err = r.sendPreviews(ctx)
	}
	if err == nil && ended {
		err = r.sendFile(ctx, runfolder.Report)
	}
	if err == nil {
		t.remote = r
	}
	return err
}

func (t *Tracker) announce(r *remote) {
	if link := fmt.Sprintf("%s/#/experiments/%s/runs/%s", t.settings.URL, r.experimentID, r.id); link != t.link {
		t.link = link
		t.queueMessage("MLflow: %s", link)
		if r.artifacts == "" {
			t.queueMessage("warning: MLflow gets no previews, since this experiment's artifacts do not go through the server: " +
				"start it with --serve-artifacts, and choose a new log.mlflow.experiment")
		}
	}
}
