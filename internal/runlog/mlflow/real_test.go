//go:build unix

package mlflow_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/runlog/mlflow"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

type serverRun struct {
	Info struct {
		ID     string `json:"run_id"`
		Status string
	}
	Data struct {
		Metrics      []struct{ Key string }
		Params, Tags []struct{ Key, Value string }
	}
}

func TestAgainstARealServer(t *testing.T) {
	address := realServer(t)
	runs := func() []serverRun {
		var reply struct{ Runs []serverRun }
		response, err := http.Post(address+"/api/2.0/mlflow/runs/search", "application/json", strings.NewReader(`{"experiment_ids": ["1"]}`))
		Check(err)
		defer response.Body.Close()
		Check(json.NewDecoder(response.Body).Decode(&reply))
		return reply.Runs
	}
	mlflow.SetClock(t, func(pause time.Duration) <-chan time.Time { return time.After(pause / 10) })
	var down atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(Must(url.Parse(address)))
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	defer gate.Close()
	r := newTraining(t, gate.URL+"/", "log.mlflow.experiment=cells & more", `data.classes=["a+", "a&", "../häst/"]`)

	t.Log("The run shows while it trains. Then the server goes down, and the run is stopped.")
	said := r.train(t, func(step int) (stop bool) {
		if step == 7 {
			Eventually(t, "the first validation reaches the server", func() bool { return strings.Contains(fmt.Sprint(runs()), "{val/dice}") })
		}
		down.Store(step >= 7)
		return step == 9
	})
	expect(t, said, "MLflow: "+gate.URL+"/#/experiments/1/runs/"+runs()[0].Info.ID, "the same command again sends the rest")

	t.Log("It resumes from before what was sent, as after a crash, and with another setting.")
	down.Store(false)
	for _, s := range Must(runfolder.List(r.Out)) {
		if s.Step > 4 {
			Check(os.Remove(s.Path))
		}
	}
	expect(t, r.train(t, func(step int) bool { return step == 10 }, "checkpoint.keep=8"), "resuming from step 4")
	down.Store(true)
	expect(t, r.train(t, nil, "checkpoint.keep=8"), "finished: step 12", "lacks part of the run (it answers 502 Bad Gateway)")

	t.Log("The same command again sends the rest.")
	down.Store(false)
	if said := r.train(t, nil, "checkpoint.keep=8"); strings.Contains(said, "warning") {
		t.Error(said)
	}
	run := runs()[0]
	if len(runs()) != 1 {
		t.Errorf("the server has %d runs", len(runs()))
	}
	expect(t, fmt.Sprint(run), "FINISHED", "{optim.lr 0.03}", "{checkpoint.keep 9}", "{changed.checkpoint.keep 8}", "{mlflow.runName run}")

	want, names := map[string][][2]float64{}, map[string]bool{}
	for _, row := range Rows(r.Out) {
		for name, value := range row {
			if key := fmt.Sprint(row["split"], "/", name); name == "loss" || name == "dice" {
				want[key] = append(want[key], [2]float64{row["step"].(float64), value.(float64)})
			} else if strings.HasPrefix(key, "val/iou/") {
				names[key] = true
			}
		}
	}
	for key, points := range want {
		var reply struct {
			Metrics []struct{ Step, Value float64 }
		}
		Check(json.Unmarshal(fetch(address+"/api/2.0/mlflow/metrics/get-history?max_results=99&run_id="+run.Info.ID+"&metric_key="+key), &reply))
		var got [][2]float64
		for _, m := range reply.Metrics {
			got = append(got, [2]float64{m.Step, m.Value})
		}
		slices.SortFunc(got, func(a, b [2]float64) int { return int(a[0] - b[0]) })
		if diff := cmp.Diff(points, got); diff != "" {
			t.Errorf("%s:\n%s", key, diff)
		}
	}
	if got := strings.Count(fmt.Sprint(run.Data.Metrics), "{val/iou/"); got != 3 || len(names) != 3 {
		t.Errorf("%d classes have a metric, of %v", got, names)
	}
	for _, name := range []string{"previews/step-000004-val-preview.png", "previews/step-000012-train-preview.png", "config.yaml", "report.html"} {
		if !bytes.Equal(fetch(address+"/get-artifact?run_id="+run.Info.ID+"&path="+name), Must(os.ReadFile(filepath.Join(r.Out, name)))) {
			t.Errorf("the server's %s differs", name)
		}
	}
	if model := Must(os.ReadFile(filepath.Join(r.Out, runfolder.Model))); bytes.Contains(model, []byte(run.Info.ID)) || bytes.Contains(model, []byte("mlflow")) {
		t.Error("the model knows of the tracker")
	}
	checkWorkspace(t, address)
}

// checkWorkspace sends a run with a long setting to a workspace, then deletes the run, and then its experiment.
func checkWorkspace(t *testing.T, address string) {
	post := func(endpoint, body string, reply any) {
		request := Must(http.NewRequest(http.MethodPost, address+"/api/"+endpoint, strings.NewReader(body)))
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Mlflow-Workspace": {os.Getenv("MLFLOW_WORKSPACE")}}
		response, err := http.DefaultClient.Do(request)
		Check(err)
		defer response.Body.Close()
		if response.StatusCode >= 300 {
			t.Fatalf("%s: %s", endpoint, response.Status)
		}
		Check(json.NewDecoder(response.Body).Decode(reply))
	}
	post("3.0/mlflow/workspaces", `{"name": "team-a"}`, &object{})
	long := strings.Repeat("x", 7000)
	sent := func() string {
		said, _ := send(t, address, "data:\n  group: "+long)
		return said
	}
	t.Setenv("MLFLOW_WORKSPACE", "absent")
	expect(t, sent(), `check MLFLOW_WORKSPACE, which is "absent"`)

	t.Setenv("MLFLOW_WORKSPACE", "team-a")
	said := sent()
	link := regexp.MustCompile(`^MLflow: \S+/experiments/(\d+)/runs/(\w+)\?workspace=team-a\n$`).FindStringSubmatch(said)
	if link == nil {
		t.Fatal(said)
	}
	var found struct{ Runs []serverRun }
	post("2.0/mlflow/runs/search", `{"experiment_ids": ["`+link[1]+`"]}`, &found)
	expect(t, fmt.Sprint(found), "FINISHED", "{data.group "+long[:6000]+"}")

	post("2.0/mlflow/runs/delete", `{"run_id": "`+link[2]+`"}`, &object{})
	expect(t, sent(), "run "+link[2]+" has been deleted")
	post("2.0/mlflow/experiments/delete", `{"experiment_id": "`+link[1]+`"}`, &object{})
	expect(t, sent(), `experiment "stipple" has been deleted`)
}
