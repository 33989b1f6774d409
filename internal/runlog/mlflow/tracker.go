// Package mlflow copies a run to an MLflow server. It follows the run's folder in the
// background and asks the server what it already has, so training never waits for it,
// and nothing is lost to an outage or doubled by a resume.
package mlflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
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
	client   *client
	remote   *remote // nil after a failure
	link     string

	messages chan string
	closing  chan string // the run's last state
	closed   chan error
	cancel   context.CancelCauseFunc
}

const (
	// Exponential backoff: the pause between syncs doubles while they fail.
	minBackoff, maxBackoff = 2 * time.Second, time.Minute
	// The last sync is tried this often, with pauses that double from the first.
	lastAttempts, firstRetry = 5, 500 * time.Millisecond
	// maxWait bounds a pause that the server asks for.
	maxWait = 5 * time.Minute
)

// after is the clock, which tests replace.
var after = time.After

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
		asked := askedWait(err)
		next := after(max(pause, asked))
		select {
		case <-next:
		case state := <-t.closing:
			if asked == 0 || wait(ctx, next) { // a rate limit holds for the last sync too
				err = t.finish(ctx, state)
			}
			if t.client != nil {
				t.client.http.CloseIdleConnections()
			}
			t.closed <- err
			return
		}
	}
}

// finish makes the last sync, and repeats it after a failure that may pass.
func (t *Tracker) finish(ctx context.Context, state string) error {
	for attempt := 1; ; attempt++ {
		err := t.sync(ctx, state)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !isTransient(err) || attempt == lastAttempts || !wait(ctx, after(max(firstRetry<<(attempt-1), askedWait(err)))) {
			return err
		}
	}
}

// wait reports whether a pause ended before ctx did.
func wait(ctx context.Context, pause <-chan time.Time) bool {
	select {
	case <-pause:
		return true
	case <-ctx.Done():
		return false
	}
}

func isTransient(err error) bool {
	_, ok := errors.AsType[transient](err)
	return ok
}

func askedWait(err error) time.Duration {
	t, _ := errors.AsType[transient](err)
	return min(t.wait, maxWait)
}

// sync sends what is new. If the server refuses a run that it had accepted, connecting again finds out why.
func (t *Tracker) sync(ctx context.Context, state string) (err error) {
	if t.client == nil {
		t.client, err = newClient(string(t.settings.URL))
		if err != nil {
			return err
		}
	}
	connected := t.remote != nil
	err = t.send(ctx, state)
	if err != nil && connected && !isTransient(err) {
		return t.send(ctx, state)
	}
	return err
}

// send starts with the metrics. After a failure nothing is assumed of what arrived.
func (t *Tracker) send(ctx context.Context, state string) error {
	r := t.remote
	fresh := t.remote == nil
	ended := state != history.Running
	t.remote = nil
	if fresh {
		var err error
		r, err = connect(ctx, t.client, cmp.Or(t.settings.Experiment, "stipple"), t.id, t.folder)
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
	link := fmt.Sprintf("%s/#/experiments/%s/runs/%s", t.settings.URL, r.experimentID, r.id)
	if r.workspace != "" {
		link += "?workspace=" + url.QueryEscape(r.workspace)
	}
	if link != t.link {
		t.link = link
		if r.replaces != "" {
			t.queueMessage("warning: MLflow's run %s has been deleted, so a new one gets the whole history", r.replaces)
		}
		t.queueMessage("MLflow: %s", link)
		if r.artifacts == "" {
			t.queueMessage("warning: MLflow gets no previews, since this experiment's artifacts do not go through the server: " +
				"start it with --serve-artifacts, and choose a new log.mlflow.experiment")
		}
	}
}
