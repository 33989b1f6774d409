package report_test

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset/preview"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/task"
)

// markup would change the page if it were ever taken for more than text.
const markup = `=</script><img id=injected src=x>`

// A run writes a folder as training does, with made-up metrics.
type run struct {
	*runfolder.Folder
	metrics *writers.Metrics
	panel   func(step int) image.Image
}

func newRun(t testing.TB, dir, lr string) *run {
	r := &run{Folder: Must(runfolder.Open(dir, atomicfile.OS{})), panel: func(step int) image.Image { return plain(color.RGBA{uint8(step), 0, 0, 255}) }}
	Check(r.Begin("task: made-up\noptim:\n  lr: "+lr+"\n", -1))
	r.metrics = Must(writers.OpenMetrics(atomicfile.OS{}, r.Path(runfolder.Metrics), 0))
	t.Cleanup(func() { _, _ = r.metrics.Close(), r.Close() })
	return r
}

func plain(c color.Color) image.Image {
	im := image.NewRGBA(image.Rect(0, 0, 160, 100))
	draw.Draw(im, im.Rect, image.NewUniform(c), image.Point{}, draw.Src)
	return im
}

func (r *run) train(from, to int) {
	for step := from; step <= to; step++ {
		Check(r.metrics.Write(task.Record{Step: step, Split: "train", Figures: task.Figures{"loss": 1/math.Sqrt(float64(step)) + 0.02*math.Sin(float64(step)), "seconds": 3 * float64(step)}}))
	}
}

func (r *run) validate(step int, epe float64) {
	samples := Must(writers.CreateSamples(r.Path(runfolder.Validation, runfolder.StepName(step, "val.csv"))))
	for i := range 30 {
		name := fmt.Sprint("s", i)
		if i == 29 {
			name = markup
		}
		Check(samples.Write(name, task.Figures{"epe": float64(i), "loss": float64(-i)}))
	}
	Check(samples.Close())
	classes := []string{"sky", markup}
	row := preview.Row(preview.Captioned(plain(color.RGBA{0, 0, 255, 255}), "input"), preview.Captioned(r.panel(step), "prediction"))
	record := task.Record{
		Step: step, Split: "val", Figures: task.Figures{"epe": epe, "loss": epe / 10, "epe/sky": epe + 1, "epe/" + markup: 0.25},
		Tables:   []task.Table{{Name: "confusion", Corner: "truth by prediction", Rows: classes, Columns: classes, Values: [][]float64{{3, 1}, {0, 8}}}},
		Pictures: map[string]image.Image{"preview": preview.Column(preview.Captioned(row, markup))},
	}
	Check(r.metrics.Write(record))
	Check(writers.Files{Folder: r.Folder}.Write(record))
}

func (r *run) setStatus(state string, best int) {
	Check(history.Folder(r.Dir).SetStatus(history.Status{State: state, Length: 40, Best: &history.Best{Step: best, Set: "val", Metric: "epe", LowerIsBetter: true}}))
}

// shortRun has validations at 10, 20 and 30, and the second is the best.
func shortRun(t *testing.T, parent, name, lr string, least float64) *run {
	r := newRun(t, filepath.Join(parent, name), lr)
	for i, epe := range []float64{least + 2, least, least + 1} {
		r.train(10*i+1, 10*i+10)
		r.validate(10*i+10, epe)
	}
	r.setStatus(history.Finished, 20)
	return r
}

func (r *run) id() string { return history.Folder(r.Dir).ID() }
