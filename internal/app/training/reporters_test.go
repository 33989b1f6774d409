package training

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestARunKeepsItsIdentityOutsideItsModel(t *testing.T) {
	a := eventful(t, "train.steps=8", "validate.metric=loss")
	a.until(5).must(t)
	stopped := history.Folder(a.Out).Status()
	a.must(t)
	finished := history.Folder(a.Out).Status()
	if stopped.State != history.Stopped || stopped.Step != 5 || finished.State != history.Finished || finished.ID != stopped.ID || len(finished.ID) != 16 {
		t.Errorf("the run was %+v, and then %+v", stopped, finished)
	}
	if want := (history.Best{Step: 8, Set: "val", Metric: "loss", LowerIsBetter: true}); *finished.Best != want {
		t.Errorf("the best is %+v, want %+v", finished.Best, want)
	}
	for _, path := range []string{filepath.Join(a.Out, runfolder.Model), Must(runfolder.List(a.Out))[0].Path} {
		if bytes.Contains(Must(os.ReadFile(path)), []byte(finished.ID)) {
			t.Errorf("%s has the run's id", path)
		}
	}
}

func TestAReportThatCannotBeWrittenCostsNoRun(t *testing.T) {
	a := eventful(t, "train.steps=2", "log.previews=0")
	a.until(1).must(t)
	report := filepath.Join(a.Out, runfolder.Report)
	Check(os.Remove(report))
	Write(filepath.Join(report, "in the way"), "")
	contains(t, a.must(t), "finished: step 2", "warning: writing "+report)

	Check(os.RemoveAll(report))
	contains(t, a.must(t), "had already ended")
	contains(t, string(Must(os.ReadFile(report))), `"state":"finished"`)
}
