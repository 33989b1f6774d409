package mlflow_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/mlflow"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// isolate keeps a test from the user's settings.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "MLFLOW_") {
			t.Setenv(name, "")
			Check(os.Unsetenv(name))
		}
	}
}

type (
	object = map[string]any
	pair   struct{ Key, Value string }
)

// A mock is a server with one experiment, and at most one run that is not deleted.
type mock struct {
	sync.Mutex
	limit                         int // of a value
	experimentDeleted, runDeleted bool
	refusals                      []int // the statuses for the next attempts to end the run

	created      int
	params, tags []pair
	status       string
	workspaces   []string // of each request
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.Lock()
	defer m.Unlock()
	m.workspaces = append(m.workspaces, r.Header.Get("X-MLFLOW-WORKSPACE"))
	var request struct {
		Params, Tags []pair
		Status       string
		View         string `json:"run_view_type"`
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // not all requests have JSON
	stage := map[bool]string{false: "active", true: "deleted"}
	run := func() object {
		info := object{"run_id": fmt.Sprint("r", m.created), "artifact_uri": "mlflow-artifacts:/1", "lifecycle_stage": stage[m.runDeleted]}
		return object{"info": info, "data": object{"params": m.params, "tags": m.tags}}
	}
	tooLong := func(p pair) bool { return utf8.RuneCountInString(p.Value) > m.limit }
	reply := object{}
	switch endpoint := path.Base(r.URL.Path); {
	case endpoint == "get-by-name":
		reply["experiment"] = object{"experiment_id": "1", "lifecycle_stage": stage[m.experimentDeleted]}
	case endpoint == "search" && m.created > 0 && (!m.runDeleted || request.View == "ALL"):
		reply["runs"] = []object{run()}
	case endpoint == "create":
		m.created, m.runDeleted, m.params = m.created+1, false, nil
		reply["run"] = run()
	case slices.ContainsFunc(append(request.Params, request.Tags...), tooLong):
		w.WriteHeader(http.StatusBadRequest)
		reply["error_code"] = "INVALID_PARAMETER_VALUE"
	case endpoint == "log-batch":
		m.params, m.tags = append(m.params, request.Params...), append(m.tags, request.Tags...)
	case request.Status == "FINISHED" && len(m.refusals) > 0:
		if m.refusals[0] == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "7")
		}
		w.WriteHeader(m.refusals[0])
		m.refusals = m.refusals[1:]
	case endpoint == "update":
		m.status = request.Status
	}
	Check(json.NewEncoder(w).Encode(reply))
}

func serve(t *testing.T, m *mock) (address string) {
	isolate(t)
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return server.URL
}

// send copies a finished run that has a config. It returns the messages, and the pauses between the last attempts, which it skips.
func send(t *testing.T, address, yaml string) (said string, pauses []time.Duration) {
	dir, started := t.TempDir(), false
	Write(filepath.Join(dir, runfolder.Config), yaml)
	Write(filepath.Join(dir, runfolder.Metrics), "")
	mlflow.SetClock(t, func(pause time.Duration) <-chan time.Time {
		if !started {
			started = true
			return nil // so that the run ends after one sync
		}
		pauses = append(pauses, pause)
		return time.After(0)
	})
	tracker := mlflow.Start(config.MLflow{URL: config.Address(address)}, history.Folder(dir), "id")
	err := tracker.Close(t.Context(), history.Finished)
	tracker.FlushMessages(func(format string, args ...any) { said += fmt.Sprintf(format+"\n", args...) })
	if err != nil {
		said += "error: " + err.Error()
	}
	return said, pauses
}

func TestEveryRequestNamesTheWorkspace(t *testing.T) {
	m := &mock{limit: 6000}
	address := serve(t, m)
	t.Setenv("MLFLOW_WORKSPACE", " team-a ")
	said, _ := send(t, address, "seed: 1")
	expect(t, said, "/runs/r1?workspace=team-a")
	if got := slices.Compact(m.workspaces); !slices.Equal(got, []string{"team-a"}) {
		t.Errorf("%q", got)
	}
}

func TestValuesAreAsLongAsTheServerAllows(t *testing.T) {
	long := strings.Repeat("é", 7000)
	for _, limit := range []int{6000, 500, 250} {
		m := &mock{limit: limit}
		address := serve(t, m)
		for range 2 {
			send(t, address, "data:\n  group: "+long)
		}
		if want := (pair{"data.group", strings.Repeat("é", limit)}); !slices.Contains(m.params, want) || len(m.tags) > 0 {
			t.Errorf("a limit of %d gives %.20v, and the tags %.20v", limit, m.params, m.tags)
		}
		send(t, address, "data:\n  group: x"+long)
		if len(m.tags) != 1 || m.tags[0].Key != "changed.data.group" || utf8.RuneCountInString(m.tags[0].Value) != limit {
			t.Errorf("a limit of %d gives the tags %.20v", limit, m.tags)
		}
	}
}

func TestWhatWasDeletedIsSaid(t *testing.T) {
	m := &mock{limit: 6000, experimentDeleted: true}
	said, pauses := send(t, serve(t, m), "seed: 1")
	expect(t, said, `experiment "stipple" has been deleted: restore it, or choose another log.mlflow.experiment`)
	if m.created > 0 || len(pauses) > 0 {
		t.Errorf("%d runs, after pauses of %v", m.created, pauses)
	}
	said, _ = send(t, serve(t, &mock{limit: 6000, created: 1, runDeleted: true}), "seed: 1")
	expect(t, said, "run r1 has been deleted", "/runs/r2")
}

func TestTheLastSyncIsRepeated(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		refusals []int
		pauses   []time.Duration
		status   string
	}{
		{[]int{503, 429, 502}, []time.Duration{s / 2, 7 * s, 2 * s}, "FINISHED"},
		{slices.Repeat([]int{503}, 9), []time.Duration{s / 2, s, 2 * s, 4 * s}, "RUNNING"},
		{slices.Repeat([]int{403}, 9), nil, "RUNNING"},
	} {
		m := &mock{limit: 6000, refusals: c.refusals}
		said, pauses := send(t, serve(t, m), "seed: 1")
		if !slices.Equal(pauses, c.pauses) || m.status != c.status || strings.Contains(said, "lacks part") != (c.status == "RUNNING") {
			t.Errorf("%v: %s after pauses of %v\n%s", c.refusals, m.status, pauses, said)
		}
	}
}

func TestARateLimitSetsThePauseWhileTraining(t *testing.T) {
	isolate(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", strings.Split(r.URL.Path, "/")[1])
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	for asked, want := range map[string]time.Duration{"/90": 90 * time.Second, "/86400": 5 * time.Minute} {
		pauses := make(chan time.Duration, 1)
		mlflow.SetClock(t, func(pause time.Duration) <-chan time.Time {
			pauses <- pause
			return nil
		})
		tracker := mlflow.Start(config.MLflow{URL: config.Address(server.URL + asked)}, history.Folder(t.TempDir()), "id")
		if got := <-pauses; got != want {
			t.Errorf("told %s, it pauses for %v", asked, got)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		expect(t, tracker.Close(ended, history.Finished).Error(), "429 Too Many Requests")
	}
}

func TestTLSFollowsTheEnvironment(t *testing.T) {
	start := func(clients tls.ClientAuthType) *httptest.Server {
		server := httptest.NewUnstartedServer(&mock{limit: 6000})
		server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: clients}, log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	private, mutual := start(tls.NoClientCert), start(tls.RequireAnyClientCert)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private.TLS.Certificates[0].PrivateKey))})
	t.Chdir(t.TempDir())
	Write("authorities/ca.pem", string(certificate))
	Write("client.pem", string(key)+string(certificate))
	for _, c := range []struct{ address, variables, want string }{
		{private.URL, "", "set MLFLOW_TRACKING_SERVER_CERT_PATH"},
		{private.URL, "INSECURE_TLS=false", "set MLFLOW_TRACKING_SERVER_CERT_PATH"},
		{private.URL, "INSECURE_TLS=True", "/runs/r1"},
		{private.URL, "SERVER_CERT_PATH=authorities/ca.pem", "/runs/r1"},
		{private.URL, "SERVER_CERT_PATH=authorities", "/runs/r1"},
		{private.URL, "SERVER_CERT_PATH=absent", "no certificate can be read"},
		{private.URL, "SERVER_CERT_PATH=authorities INSECURE_TLS=1", "both set"},
		{mutual.URL, "SERVER_CERT_PATH=authorities", "lacks part of the run"},
		{mutual.URL, "SERVER_CERT_PATH=authorities CLIENT_CERT_PATH=client.pem", "/runs/r1"},
		{mutual.URL, "CLIENT_CERT_PATH=authorities/ca.pem", "a certificate and its key"},
	} {
		isolate(t)
		for variable := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv("MLFLOW_TRACKING_"+name, value)
		}
		said, _ := send(t, c.address, "seed: 1")
		expect(t, said, c.want)
	}
}
