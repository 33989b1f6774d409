package report_test

import (
	"encoding/json"
	"image"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// written gives the size of the data in the report, beside which the page itself is constant.
func written(r *run) (size int, validated []int) {
	Check(report.Start(history.Folder(r.Dir)).Close())
	page := string(Must(os.ReadFile(r.Path(runfolder.Report))))
	_, data, _ := strings.Cut(page, `type="application/json">`)
	data, _, _ = strings.Cut(data, "</script>")
	var overview struct{ Runs []struct{ Validated []int } }
	Check(json.NewDecoder(strings.NewReader(data)).Decode(&overview))
	return len(data), overview.Runs[0].Validated
}

func TestALongRunHasASmallReport(t *testing.T) {
	r := newRun(t, t.TempDir(), "0.1")
	for step := 500; step <= 30000; step += 500 {
		r.train(step-499, step)
		r.validate(step, 1)
	}
	r.setStatus(history.Finished, 19000)
	size, steps := written(r)
	if size > 100<<10 || len(steps) != 12 || steps[0] != 500 || steps[11] != 30000 || !slices.Contains(steps, 19000) {
		t.Errorf("the report has %d bytes, and the steps %v", size, steps)
	}
}

func TestLargePreviewsMakeForFewerSteps(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 1200, 1000))
	Must(rand.NewChaCha8([32]byte{}).Read(noise.Pix))
	r := newRun(t, t.TempDir(), "0.1")
	r.panel = func(int) image.Image { return noise }
	r.validate(1, 1)
	for step := 2; step <= 12; step++ {
		Check(os.Link(r.Path("previews/step-000001-val-preview.png"), r.Path("previews", runfolder.StepName(step, "val-preview.png"))))
	}
	r.setStatus(history.Finished, 2)
	if size, steps := written(r); size > 6<<20+50<<10 || len(steps) < 4 || len(steps) > 8 || steps[1] != 2 || !slices.Contains(steps, 12) {
		t.Errorf("the report has %d bytes, and the steps %v", size, steps)
	}
}
