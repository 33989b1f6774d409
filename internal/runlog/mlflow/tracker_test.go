package mlflow_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/mlflow"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/task"
)

type trackedRun struct{ training.Options }

func newTraining(t *testing.T, address string, settings ...string) trackedRun {
	isolate(t)
	dir := t.TempDir()
	return trackedRun{training.Options{
		Source: Eventful(dir), Out: filepath.Join(dir, "run"),
		Overrides: append(settings, "train.steps=12", "validate.patience=0", "validate.min_delta=0", "checkpoint.every=4", "checkpoint.keep=9", "log.mlflow.url="+address),
	}}
}

type callback func(task.Event) error

func (c callback) Notify(e task.Event) error { return c(e) }

// train goes on until stop says so, if that is not nil, and returns the messages.
func (r trackedRun) train(t *testing.T, stop func(step int) bool, settings ...string) string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var said strings.Builder
	r.Messages, r.Overrides = &said, slices.Concat(r.Overrides, settings)
	r.Callbacks = []task.Callback{callback(func(e task.Event) error {
		if e.Moment == task.Updated && stop != nil && stop(e.Step) {
			cancel()
		}
		return nil
	})}
	if _, err := training.Train(ctx, r.Options); err != nil && !errors.Is(err, context.Canceled) {
		t.Fatalf("%v\n%s", err, &said)
	}
	return said.String()
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestTrainingDoesNotWaitForAServerThatHangs(t *testing.T) {
	asked := make(chan struct{}, 9)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()
	r := newTraining(t, server.URL)
	said := r.train(t, func(step int) bool {
		if step == 1 {
			<-asked
		}
		return step == 11
	})
	expect(t, said, "step 8 ", "no time to wait")
	if status := history.Folder(r.Out).Status(); status.Step != 11 || len(asked) > 0 {
		t.Errorf("the run reached step %d, and asked %d more times", status.Step, len(asked))
	}
}

func TestWhatIsWrongWithAServerIsSaid(t *testing.T) {
	isolate(t)
	t.Setenv("MLFLOW_TRACKING_TOKEN", "made-up")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.Split(r.URL.Path, "/")[1] {
		case "locked":
			w.WriteHeader(http.StatusUnauthorized)
			Must(io.WriteString(w, `{"message": "refused `+r.Header.Get("Authorization")+`"}`))
		case "moved":
			http.Redirect(w, r, "/locked", http.StatusFound)
		default:
			Must(io.WriteString(w, "<html>"))
		}
	}))
	defer server.Close()
	for path, want := range map[string]string{"/locked": "refused Bearer made-up: set MLFLOW_TRACKING_TOKEN", "/moved": "302 Found", "/other": "check log.mlflow.url"} {
		tracker := mlflow.Start(config.MLflow{URL: config.Address(server.URL + path)}, history.Folder(t.TempDir()), "id")
		expect(t, tracker.Close(t.Context(), history.Finished).Error(), want)
		warnings := 0
		tracker.FlushMessages(func(string, ...any) { warnings++ })
		if warnings != 1 {
			t.Errorf("%s gave %d warnings", path, warnings)
		}
	}
}

func TestAnAddressIsChecked(t *testing.T) {
	for _, address := range []string{"localhost:5000", "./mlruns", "http://me:secret@localhost", "http://localhost/#/experiments"} {
		_, err := config.Parse("test", "", "log.mlflow.url="+address)
		expect(t, err.Error(), "log.mlflow.url must be an address")
	}
	written := Must(config.Parse("test", "", "log.mlflow.url=http://[::1]:5000/team/")).YAML(nil)
	if got := Must(config.Parse("test", written)).Log.MLflow.URL; got != "http://[::1]:5000/team" {
		t.Errorf("the address came back as %s", got)
	}
}
