package report_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// colours is those of the layers of the last panel, from the bottom.
const colours = `all('#previews figure:last-child canvas').map(c => c.getContext('2d').getImageData(0, 0, 1, 1).data.slice(0, 3).join())`

func TestInChromium(t *testing.T) {
	b, runs, quoted := openBrowser(t), t.TempDir(), string(Must(json.Marshal(markup)))
	first := shortRun(t, runs, "<i>first", "0.1", 1.5)

	t.Log("A report, from a file.")
	Check(report.Start(history.Folder(first.Dir)).Close())
	b.visit("file://" + filepath.Dir(first.Dir) + "/%3Ci%3Efirst/" + runfolder.Report)
	b.screenshot("report")
	b.expect(`texts('.tile b')`, `["1.5000","0.1500","30","1m 30s"]`)
	b.expect(`all('#charts .chart').map(c => c.ariaLabel + c.querySelectorAll('.line').length)`, `["loss2","epe1"]`)
	b.expect(`texts('.heatmap td')`, `["75.0","25.0","","100.0"]`)
	b.expect(`texts('#tables .card:last-child td.number').slice(0, 4)`, `["29.00","-29.00","28.00","-28.00"]`)
	b.expect(`performance.getEntriesByType('resource').length`, `0`)

	t.Log("Names stay text.")
	b.expect(`[one('#injected'), one('h1').textContent === '<i>first']`, `[null,true]`)
	b.expect(`['#previews h4', '#tables .card:first-child td', '.heatmap th', '#tables .card:last-child td'].every(s => texts(s).includes(`+quoted+`))`, `true`)

	t.Log("It opens on the best step, and the sliders move the step and fade the overlay.")
	b.expect(colours, `["0,0,255","20,0,0"]`)
	b.eval(`set('#step', 0); set('#opacity', 0.25)`)
	b.until(`one('#validation').dataset.step === '10'`)
	b.expect(colours, `["0,0,255","10,0,0"]`)
	b.expect(`all('#previews canvas').map(c => getComputedStyle(c).opacity)`, `["1","1","0.25"]`)
	b.expect(`texts('#tables .card:first-child td.number')`, `["4.5000","0.2500"]`)
	b.expect(`all('#tables th button')[1].click(); texts('#tables .card:first-child td.number')`, `["0.2500","4.5000"]`)

	t.Log("Charts answer the mouse and their controls.")
	const epe, ticks = `[aria-label=epe]`, `texts('[aria-label=epe] text[text-anchor=middle]')`
	b.mouse("mouseMoved", epe, 0.66)
	b.until(`one('#tooltip').textContent === 'Step 20val1.5000'`)
	b.mouse("mousePressed", epe, 0.66)
	b.mouse("mouseReleased", epe, 0.95)
	b.expect(ticks, `["20","22","24","26","28"]`)
	b.expect(`set('#axis', 'time'); set('#log', true); set('#smoothing', 0.9); `+ticks, `["0s","30s","1m","1m 30s"]`)
	b.expect(`[all('.raw').length, one('#charts').innerHTML.includes('NaN')]`, `[1,false]`)
	b.expect(`set('#filter', 'SEC'); all('.chart').map(c => c.ariaLabel)`, `["seconds"]`)

	t.Log("It has two themes, and fits a phone.")
	b.expect(`const paper = () => getComputedStyle(document.body).backgroundColor, before = paper(); one('#theme').click(); paper() !== before`, `true`)
	b.resize(390, 800)
	b.expect(`document.documentElement.scrollWidth`, `390`)
	b.resize(1440, 900)

	t.Log("The live page overlays runs, and follows them.")
	second := shortRun(t, runs, "second", "0.2", 0.5)
	second.setStatus(history.Running, 20)
	b.visit(serve(t, runs))
	defer b.leave()
	b.screenshot("view")
	b.expect(`[texts('#keys td'), texts('mark'), all('[aria-label=epe] .line').length]`, `[["optim.lr","0.1","0.2"],["0.5000"],2]`)
	b.eval(`set('#run', '` + second.id() + `')`)
	second.train(31, 40)
	second.validate(40, 0.125)
	newRun(t, filepath.Join(runs, "third"), "0.3")
	b.until(`one('#validation').dataset.step === '40' && ` + colours + `[1] === '40,0,0' && all('#runs input').length === 3`)
	b.expect(`all('#runs input')[0].click(); all('#runs input')[1].click(); texts('h1')`, `["third"]`)
	b.until(`texts('.empty').join() === 'Nothing has been logged yet.,No validation yet.'`)
	b.expect(`all('#runs input')[2].click(); texts('h1')`, `["0 runs"]`)
}
