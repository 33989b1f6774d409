package training

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// Each testdata/vN holds synthetic data, a run of 40 updates on it in format N, and
// what stipple eval --json then printed. A released one must never be regenerated.
func TestEveryFormatVersionOpens(t *testing.T) {
	Must(os.Stat(filepath.Join("testdata", "v"+checkpoint.Version)))
	for _, fixture := range Must(filepath.Glob("testdata/v*")) {
		dir := t.TempDir()
		Check(os.CopyFS(dir, os.DirFS(fixture)))
		run, data := filepath.Join(dir, "run"), filepath.Join(dir, "data")
		var want inference.Evaluation
		Check(json.Unmarshal(Must(os.ReadFile(filepath.Join(dir, "eval.json"))), &want))
		for _, model := range []string{run, Must(runfolder.List(run))[0].Path + "@best"} {
			got := Must(inference.Evaluate(t.Context(), inference.Options{Model: model, Inputs: []string{data}}))
			for name, value := range want.Metrics {
				if !cmp.Equal(got.Metrics[name], value, cmpopts.EquateApprox(1e-4, 0)) {
					t.Errorf("%s: %s is %v, was %v", model, name, got.Metrics[name], value)
				}
			}
		}

		attempt{Options: Options{Source: run}}.must(t, "data.root="+data) // it has ended
		if best := history.Folder(run).Status().Best; best == nil || best.Set != "val" {
			t.Errorf("%s: the best is %+v", fixture, best)
		}

		before := Rows(run)
		said := attempt{Options: Options{Source: run}}.must(t, "data.root="+data, "train.steps=42")
		contains(t, said, "resuming from step 40", "finished: step 42,")
		if Warns(said) || strings.Contains(said, "previous") || !cmp.Equal(Rows(run)[:len(before)], before) {
			t.Errorf("%s did not resume whole:\n%s", fixture, said)
		}
	}
}

func TestShortRunsLearnFromRealData(t *testing.T) {
	for name, c := range map[string]struct {
		settings, metric string
		least            float64
	}{
		"dsb2018": {"preset=quick train.steps=80 data.crop=64", "dice", 0.7},
		"camvid":  {"data.ignore=11 train.steps=30 train.batch=2", "accuracy", 0.7}, // which takes the pretrained encoder
	} {
		t.Run(name, func(t *testing.T) {
			root := Data(t, name)
			a := attempt{Options: Options{Source: root}}.elsewhere(t)
			if name == "camvid" {
				Downloads(t)
			}
			a.must(t, append(strings.Fields(c.settings), "data.root="+root, "validate.every=0")...)
			if got := Must(inference.Evaluate(t.Context(), inference.Options{Model: a.Out, Inputs: []string{root}})).Metrics[c.metric]; got < c.least {
				t.Errorf("a short run has %s %.3f, want at least %v", c.metric, got, c.least)
			}
		})
	}
}
