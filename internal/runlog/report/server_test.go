package report_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// serve returns the page's URL.
func serve(t testing.TB, runs string) string {
	listener, done, found, inspector := Must(net.Listen("tcp", "127.0.0.1:0")), make(chan error), Must(history.Watch([]string{runs})), &inference.Inspector{}
	go func(ctx context.Context) { done <- report.Serve(ctx, listener, found, inspector) }(t.Context())
	t.Cleanup(func() {
		Check(<-done)
		inspector.Close()
	})
	return "http://" + listener.Addr().String() + "/"
}

func get(url, host string) (status int, body string) {
	request := Must(http.NewRequest(http.MethodGet, url, nil))
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	Check(err)
	defer response.Body.Close()
	return response.StatusCode, string(Must(io.ReadAll(response.Body)))
}

func TestOnlyRunsAreServed(t *testing.T) {
	runs := t.TempDir()
	inside, outside := shortRun(t, runs, "a", "0.1", 1), shortRun(t, t.TempDir(), "outside", "0.777", 777)
	linked := shortRun(t, runs, "b", "0.1", 1)
	link := func(target, name string) {
		Check(os.RemoveAll(name))
		if err := os.Symlink(target, name); err != nil {
			t.Skip("cannot make links here:", err)
		}
	}
	const picture = "previews/step-000010-val-preview.png"
	link(outside.Path(picture), inside.Path(picture))
	link(outside.Path("previews"), linked.Path("previews"))
	link(outside.Path("validation"), linked.Path("validation"))
	link(outside.Dir, filepath.Join(runs, "c"))
	url := serve(t, runs)
	link(outside.Path("previews/step-000030-val-preview.png"), inside.Path("previews/step-000030-val-preview.png")) // after it was listed

	ids := strings.NewReplacer("runs/0/", "runs/"+inside.id()+"/", "runs/1/", "runs/"+linked.id()+"/", "runs/2/", "runs/"+history.Folder(filepath.Join(runs, "c")).ID()+"/")
	for path, want := range map[string]int{
		"":                200,
		"runs/0/steps/10": 200,
		"runs/0/previews/step-000020-val-preview.png": 200,
		"runs/0/previews/step-000030-val-preview.png": 404,
		"runs/0/" + picture:                           404,
		"runs/1/" + picture:                           404,
		"runs/2/" + picture:                           404,
		"runs/-1/steps/10":                            404,
		"runs/0/config.yaml":                          404,
		"runs/0/previews/..%2fconfig.yaml":            404,
		"runs/0/previews/..%2f..%2fc%2fpreviews%2fstep-000020-val-preview.png": 404,
	} {
		if status, _ := get(url+ids.Replace(path), ""); status != want {
			t.Errorf("/%s gives %d, want %d", path, status, want)
		}
	}
	if _, body := get(url+ids.Replace("runs/1/steps/10"), ""); !strings.Contains(body, `"figures"`) || strings.Contains(body, "ranking") {
		t.Errorf("a run whose tables lie outside it shows %s", body)
	}
	link(outside.Path("metrics.jsonl"), linked.Path("metrics.jsonl"))
	if _, body := get(url+"runs", ""); !strings.Contains(body, `"name":"a"`) || strings.Contains(body, "777]") || strings.Contains(body, `"0.777"`) {
		t.Errorf("the overview is %s", body)
	}

	for host, want := range map[string]int{"localhost:8080": 200, "[::1]:1": 200, "dashboard.example": 403, "localhost.example": 403, "127.0.0.1.example:80": 403} {
		if status, _ := get(url+"runs", host); status != want {
			t.Errorf("a request for the host %s gives %d, want %d", host, status, want)
		}
	}
}
