package report_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/demo"
	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

const (
	titles = `texts('#panels figcaption b').join()`
	keys   = `texts('#panels .key, #classes label').join('|')`
	// painted counts the coloured pixels in the top layer of a panel.
	painted = `const painted = title => {
		const canvas = [...all('#panels figure').find(f => f.querySelector('b').textContent === title).querySelectorAll('.sheet canvas')].at(-1);
		return canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.filter((v, i) => i % 4 === 3 && v).length;
	}; `
	// oneColourEach holds if the pixels within an outline of the prediction have one colour, as a cell has one type.
	oneColourEach = `const canvas = all('#panels .overlay')[1], pixels = new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer);
		const within = p => p >>> 24 > 0 && p >>> 24 < 255;
		pixels.every((p, i) => !within(p) || !within(pixels[i + 1]) || (i + 1) % canvas.width === 0 || p === pixels[i + 1])`
)

// settled waits until the viewer shows the sample that its menu names.
func (b *browser) settled() {
	b.t.Helper()
	b.until(`one('#viewer').open && !!one('#viewer').dataset.sample && one('#viewer').dataset.sample === one('#sample').value &&
		!one('#panels').ariaBusy && !one('#progress').textContent.startsWith('scoring')`)
}

func TestViewerOnEveryTask(t *testing.T) {
	b := openBrowser(t)
	for _, c := range []struct{ task, settings, titles, key string }{
		{"segment", "model.widths=4,4", "input,truth,prediction,difference", `missed.*false`},
		{"nuclei", "model.widths=4,4", "input,truth,prediction,difference", `\d+ found.*\d+ missed`},
		{"stereo", "model.widths=4,4 model.hidden=4", "left,right,truth,prediction,difference,expected error", `\d px.*\d px`},
		{"flow", "model.widths=4,4 model.hidden=4", "frame1,frame2,truth,prediction,difference,expected error", `the rim is [\d.]+ px`},
		{"depth", "data.size=34,60 data.crop=34", "input,truth,prediction,difference", `\d m.*\d m`},
		{"autoencode", "model.widths=32 model.latent=4 model.codes=8 data.crop=24", "input,prediction,difference", `of 255`},
	} {
		t.Run(c.task, func(t *testing.T) {
			b.t = t
			defer b.leave()
			dir, settings := t.TempDir(), strings.Fields("train.steps=2 validate.every=2 "+c.settings)
			if os.Getenv("STIPPLE_SCREENSHOTS") != "" {
				settings = []string{"train.steps=60", "validate.every=60"} // enough for there to be something to see
			}
			Must(demo.Run(t.Context(), c.task, dir, settings, io.Discard))
			look := func() (name string) {
				b.settled()
				b.expect(titles, `"`+c.titles+`"`)
				b.expect(`/`+c.key+`/.test(`+keys+`) || `+keys, `true`)
				b.expect(painted+`painted('difference') > 0`, `true`)
				if c.task == "nuclei" {
					b.expect(oneColourEach, `true`)
				}
				return b.text(`one('#viewer').dataset.sample + ' ' + texts('#scores b')[0]`)
			}
			b.visit("file://" + filepath.Join(dir, "run", runfolder.Report))
			worst := b.text(`texts('#tables .card:last-child td').slice(0, 2).join(' ')`)
			b.eval(`one('#errors').click()`)
			if got := look(); got != worst {
				t.Errorf("the report's viewer opens on %s, and the worst sample is %s", got, worst)
			}
			b.expect(faintText, `[]`)

			b.visit(serve(t, dir))
			b.eval(`one('#errors').click()`)
			if got := look(); got != worst {
				t.Errorf("predicted on demand, the worst sample is %s, and in the run %s", got, worst)
			}
			b.screenshot("viewer-" + c.task)
			b.eval(`one('#close').click(); one('#summary .links button').click()`)
			b.until(`/prediction/.test(` + titles + `) && !/truth/.test(` + titles + `)`)
		})
	}
}

func TestViewerFindsErrors(t *testing.T) {
	b, dir := openBrowser(t), t.TempDir()
	data, runs := filepath.Join(dir, "data"), filepath.Join(dir, "runs")
	Scans(filepath.Join(data, "train"), RAS, 8)
	for subject := range 3 {
		image, labels := Organs(subject + 8)
		LIA.Write(filepath.Join(data, "val/images", fmt.Sprintf("w%d.nii", subject)), image)
		LIA.Write(filepath.Join(data, "val/labels", fmt.Sprintf("w%d.nii", subject)), func(r, a, s float64) float64 {
			if subject == 1 && s == 7 && r < 6 {
				return 2 * labels(r, a, s) // the left organ is labelled as the right one, in one slice
			}
			return labels(r, a, s)
		})
	}
	_, labels := Organs(5)
	RAS.Write(filepath.Join(data, "train/labels/v5.nii"), func(r, a, s float64) float64 { return labels(r, a-4, s) }) // a label that has slipped
	train := func(name, steps string) history.Folder {
		out := filepath.Join(runs, name)
		Must(training.Train(t.Context(), training.Options{Source: data, Out: out, Messages: io.Discard, Overrides: []string{
			"preset=quick", "model.widths=[8,16]", "optim.lr=0.01", "train.steps=" + steps, "validate.every=50%", "checkpoint.every=50%", "data.classes=[rest,left,right]",
		}}))
		return history.Folder(out)
	}
	good, poor := train("good", "160"), train("poor", "2")
	Must(inference.Evaluate(t.Context(), inference.Options{Model: string(good), Inputs: []string{data}, Out: filepath.Join(runs, "scores"), Messages: io.Discard}))
	url := serve(t, runs)
	b.visit(url)
	defer b.leave()

	t.Log("A cell of the matrix leads to its sample, at the slice with the error.")
	b.eval(`one('[data-key="cell confusion 2 1"]').click()`)
	b.settled()
	b.screenshot("viewer-volume")
	b.expect(`[one('#sample').value, one('#slice').value, one('#plane').selectedOptions[0].text, texts('#classes label')]`, `["w1","7","axial",["left","right"]]`)
	b.expect(painted+`painted('difference') >= 16 && painted('difference') <= 20`, `true`)
	b.press("PageUp")
	b.expect(painted+`[one('#slice').value, painted('difference')]`, `["8",0]`)

	t.Log("Classes go off and on, and all panels zoom and pan as one.")
	b.expect(painted+`const both = painted('truth'); one('#classes input').click(); [both, painted('truth')]`, `[40,20]`)
	b.eval(`one('#classes input').click(); one('#panels').focus()`)
	b.press("+")
	b.mouse("mousePressed", "#panels .port", 0.5)
	b.mouse("mouseMoved", "#panels .port", 0.75)
	b.mouse("mouseReleased", "#panels .port", 0.75)
	b.until(`all('#panels .sheet').map(n => new DOMMatrix(getComputedStyle(n).transform)).every(m => m.a === 1.5 && Math.abs(m.e) < 1 && m.f < -20)`)
	b.expect(`set('#tint', 0.25); all('#panels .overlay').map(n => getComputedStyle(n).opacity)`, `["0.25","0.25","0.25"]`)

	t.Log("Arrow keys move between samples and steps.")
	b.eval(`one('#cell').click(); one('#panels').focus()`)
	b.until(`one('#sample').length === 3`)
	b.settled()
	b.expect(`one('#sample').value`, `"w1"`)
	b.press("ArrowRight")
	b.settled()
	b.expect(`one('#sample').selectedIndex`, `1`)
	b.eval(`set('#weights', 80)`)
	b.press("ArrowUp")
	b.settled()
	b.expect(`one('#weights').value`, `"160"`)

	t.Log("Two runs stand side by side, at an address that can be shared.")
	b.eval(`set('#versus', '` + poor.ID() + `')`)
	const both = titles + ` === 'input,truth,prediction: good,difference: good,prediction: poor,difference: poor'`
	b.until(both + ` && location.hash.includes('versus')`)
	b.visit(url + b.text(`location.hash`))
	b.until(both)
	b.expect(painted+`painted('difference: poor') > painted('difference: good')`, `true`)
	b.screenshot("viewer-two-runs")

	t.Log("The training sample that the model disagrees with most is the one with the wrong label.")
	b.eval(`set('#versus', ''); set('#pool', 'train')`)
	b.until(`one('#sample').length === 8`)
	b.settled()
	b.expect(`one('#sample').value`, `"v5"`)

	t.Log("The results of eval open too, and a name that is not a sample's opens nothing.")
	b.eval(`one('#close').click(); one('#summary .links button').click()`)
	b.until(`one('#viewer-title').textContent === 'scores' && one('#viewer').dataset.sample === 'w1' && ` + titles + `.endsWith('difference')`)
	if _, body := get(url+"runs/"+good.ID()+"/sample?set=val&step=160&name=../train/images/v1", ""); !strings.Contains(body, "is not among the samples") {
		t.Errorf("a path as a name gives %.200s", body)
	}
}
