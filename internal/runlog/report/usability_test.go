package report_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

const epeChart = `[aria-label=epe]`

func TestUsability(t *testing.T) {
	shared := openBrowser(t)
	for name, test := range map[string]func(*testing.T, *browser, string){
		"runs that end badly say so":              badEnds,
		"the address holds all that was chosen":   addressHoldsState,
		"numbers sort as numbers":                 sorting,
		"values say what they are":                labelledValues,
		"an update interrupts nothing":            quietUpdates,
		"failed and slow requests do not mislead": badRequests,
		"keyboard, touch and a phone":             withoutAMouse,
		"all text has contrast":                   contrast,
		"runs can be told apart":                  distinctRuns,
	} {
		t.Run(name, func(t *testing.T) {
			shared.t, shared.failing = t, false
			defer shared.leave()
			test(t, shared, t.TempDir())
		})
	}
}

func badEnds(t *testing.T, b *browser, runs string) {
	killed, failed := shortRun(t, runs, "killed", "0.1", 1), shortRun(t, runs, "failed", "0.2", 1)
	killed.setStatus(history.Running, 20)
	Check(history.Folder(failed.Dir).SetStatus(history.Status{State: history.Failed, Error: markup}))
	b.visit(serve(t, runs))
	b.expect(`texts('.state').sort()`, `["failed","running"]`)
	Check(killed.Close()) // as the system does for a process that is killed
	b.until(`texts('.state').sort().join() === 'failed,killed'`)
	b.expect(`texts('.trouble')[0] === 'failed failed: `+markup+`' && texts('.trouble')[1].includes('resumes it')`, `true`)
}

func addressHoldsState(t *testing.T, b *browser, runs string) {
	const shown = `[texts('[aria-label=epe] text[text-anchor=middle]').join(), one('#smoothing').value, all('.raw').length, texts('#runs label:has(:checked)').join(),
		one('#run').selectedOptions[0].text, one('#validation').dataset.step, one('#step').value, document.documentElement.style.colorScheme].join(' ')`
	shortRun(t, runs, "b", "0.1", 1)
	shortRun(t, runs, "c", "0.2", 1)
	last := shortRun(t, runs, "d", "0.3", 1)
	b.visit(serve(t, runs))
	b.eval(`set('#smoothing', 0.5); one('#theme').click(); set('#run', '` + last.id() + `'); set('#step', 0); all('#runs input')[0].click()`)
	b.until(`one('#validation').dataset.step === '10'`)
	before := b.eval(shown)
	b.mouse("mousePressed", epeChart, 0.66)
	b.mouse("mouseReleased", epeChart, 0.95)
	const want = `"20,22,24,26,28 0.5 2 c,d d 10 0 dark"`
	b.expect(shown, want)
	address := b.text(`location.hash`)
	b.eval(`history.back()`)
	b.until(shown + ` === ` + before)

	shortRun(t, runs, "a", "0.4", 1) // which comes first on another server
	b.visit(serve(t, runs) + address)
	b.expect(`all('#runs input')[0].click(); `+shown, want)
}

func sorting(t *testing.T, b *browser, runs string) {
	for i, lr := range []string{"0.01", "0.1", "0.02", "0.003", "5e-4"} {
		shortRun(t, runs, fmt.Sprint("r", i), lr, float64(i+1))
	}
	shortRun(t, runs, "twin", "0.1", 9)
	b.visit(serve(t, runs))
	const sortBy, column = `const by = title => all('#summary th button').find(n => n.textContent === title).click(); `, `texts('#summary td:nth-child(%d)').join()`
	b.expect(sortBy+`by('optim.lr'); `+fmt.Sprintf(column, 3), `"5e-4,0.003,0.01,0.02,0.1,0.1,"`)
	b.expect(sortBy+`by('epe'); by('epe'); `+fmt.Sprintf(column, 1), `"twin,r1,mean of 2 ± sd,r4,r3,r2,r0"`)
}

func labelledValues(t *testing.T, b *browser, runs string) {
	shortRun(t, runs, "a", "0.1", 1)
	newRun(t, filepath.Join(runs, "young"), "0.2").train(1, 5)
	b.visit(serve(t, runs))
	b.expect(`const cells = [...all('#summary tr').find(row => row.textContent.startsWith('young')).cells].map(n => n.textContent); cells.slice(3, -1)`,
		`["no validation yet","5","–","–"]`)
	b.expect(`all('#runs input')[1].click(); set('#smoothing', 0.9); texts('#charts h3 small')`, `["latest on val: 0.2000","latest on val: 2.0000"]`)
	b.mouse("mouseMoved", `[aria-label=loss]`, 0.5)
	b.until(`texts('#tooltip th').join() === ',value,smoothed'`)
}

func quietUpdates(t *testing.T, b *browser, runs string) {
	r := shortRun(t, runs, "a", "0.1", 1)
	r.setStatus(history.Running, 20)
	b.visit(serve(t, runs))
	update := func(step int) {
		r.train(step, step)
		b.eval(`performance.clearResourceTimings()`)
		b.until(`performance.getEntriesByType('resource').filter(e => e.name.includes('runs?')).length > 1`)
	}
	b.mouse("mouseMoved", epeChart, 0.66)
	b.eval(`one('.heatmap button').focus({preventScroll: true})`)
	b.mouse("mouseMoved", epeChart, 0.67)
	update(31)
	b.expect(`[texts('.tile b')[2], one('#tooltip').hidden, one('#tooltip b').textContent, document.activeElement.dataset.key]`, `["31",false,"Step 20","cell confusion 0 0"]`)
	b.mouse("mousePressed", epeChart, 0.66)
	update(32)
	b.mouse("mouseReleased", epeChart, 0.95)
	b.expect(`[one('#unzoom').hidden, texts('.tile b')[2]]`, `[false,"32"]`)
}

func badRequests(t *testing.T, b *browser, runs string) {
	shortRun(t, runs, "a", "0.1", 1)
	other := shortRun(t, runs, "b", "0.2", 5)
	b.visit(serve(t, runs))
	const intercept = `window.plain ??= fetch; fetch = url => url.includes('steps') ? %s : plain(url); `
	b.eval(fmt.Sprintf(intercept, `Promise.resolve(new Response('no', {status: 500}))`) + `set('#step', 0)`)
	b.until(`texts('#validation .empty').join() === 'stipple view answered 500: no Trying again…'`)
	b.eval(`fetch = plain`)
	b.until(`texts('#tables .card:first-child td.number')[0] === '4.0000'`)

	b.eval(fmt.Sprintf(intercept, `new Promise(resolve => { window.answer = () => resolve(plain(url)); })`) + `set('#run', '` + other.id() + `')`)
	b.expect(`[texts('#validation .empty'), all('#tables .card').length]`, `[["Loading…"],0]`)
	b.eval(`answer()`)
	b.until(`texts('#tables .card:first-child td.number')[0] === '8.0000'`)
}

func withoutAMouse(t *testing.T, b *browser, runs string) {
	shortRun(t, runs, "a", "0.1", 1)
	b.visit(serve(t, runs))
	reach := func(selector string) {
		for range 60 {
			if b.press("Tab"); b.eval(`document.activeElement.matches('`+selector+`')`) == "true" {
				return
			}
		}
		t.Fatalf("Tab does not reach %s", selector)
	}
	reach(epeChart)
	b.press("Home")
	b.press("ArrowRight")
	b.expect(`one('#tooltip').textContent`, `"Step 20val1.0000"`)
	reach(`#previews button`)
	b.press("Enter")
	b.expect(`one('#enlarged').open`, `true`)
	b.press("Escape")
	reach(`.heatmap button`)
	b.press("ArrowRight")
	b.expect(`one('#tooltip').textContent.endsWith('1 (25% of the row)')`, `true`)

	b.resize(390, 800)
	defer b.resize(1440, 900)
	b.expect(`all('nav a').map(a => a.checkVisibility() && a.getBoundingClientRect().right <= 390)`, `[true,true,true,true]`)
	b.tap(epeChart)
	b.until(`!one('#tooltip').hidden && one('#tooltip b').textContent.startsWith('Step')`)
	b.tap(`.heatmap button`)
	b.until(`!one('#tooltip').hidden && one('#tooltip b').textContent === 'sky → sky'`)
	b.screenshot("phone")
}

// faintText lists the text whose contrast with what is behind it is below WCAG's 4.5.
const faintText = `
	const pixel = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
	const luminance = colours => {
		for (const colour of ['white', ...colours]) { pixel.fillStyle = colour; pixel.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...pixel.getImageData(0, 0, 1, 1).data].map(c => c / 255).map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const behind = n => n ? [...behind(n.parentElement), getComputedStyle(n).backgroundColor] : [];
	all('body *').filter(n => n.checkVisibility() && !n.matches(':disabled') && [...n.childNodes].some(c => c.nodeType === 3 && c.data.trim())).flatMap(n => {
		const style = getComputedStyle(n), ratio = luminance(behind(n)) / luminance([...behind(n), n instanceof SVGElement ? style.fill : style.color]);
		return Math.max(ratio, 1 / ratio) < 4.5 ? n.textContent + ' ' + Math.max(ratio, 1 / ratio).toFixed(1) : [];
	})`

func contrast(t *testing.T, b *browser, runs string) {
	for i, state := range []string{history.Finished, history.Running, history.Stopped, history.Failed} {
		shortRun(t, runs, state, fmt.Sprint(i/2), float64(i+1)).setStatus(state, 20)
	}
	b.visit(serve(t, runs))
	for _, theme := range []string{"dark", "light"} {
		b.setTheme(theme)
		b.expect(faintText, `[]`)
	}
}

func distinctRuns(t *testing.T, b *browser, runs string) {
	b.open(serve(t, runs))
	b.expect(`texts('#summary .empty')[0].startsWith('There are no runs here yet')`, `true`)
	for i := range 24 {
		newRun(t, filepath.Join(runs, fmt.Sprint("an-experiment-with-a-very-long-name-and-the-seed-", i)), "0.1").train(1, 2)
	}
	b.until(`all('#runs input').length === 24`)
	b.expect(`new Set(all('#summary .dot').map(n => getComputedStyle(n).color)).size`, `24`)
	b.expect(`all('#runs label > span, #summary .name').filter(n => n.scrollWidth > n.clientWidth + 1).length`, `0`)

	demo := shortRun(t, filepath.Join(t.TempDir(), "depth-demo"), "run", "0.1", 1)
	Check(report.Start(history.Folder(demo.Dir)).Close())
	b.visit("file://" + demo.Path(runfolder.Report))
	b.expect(`document.title`, `"depth-demo/run · Stipple"`)
}

// BenchmarkManyRuns opens 50 runs of 100,000 steps, each logged every 20, and then redraws their charts.
func BenchmarkManyRuns(bench *testing.B) {
	runs := bench.TempDir()
	first := newRun(bench, filepath.Join(runs, "0"), "0.1")
	for step := 20; step <= 100_000; step += 20 {
		if first.train(step, step); step%2000 == 0 {
			first.validate(step, 1e5/float64(step))
		}
	}
	first.setStatus(history.Finished, 100_000)
	for i := 1; i < 50; i++ {
		Check(os.CopyFS(filepath.Join(runs, fmt.Sprint(i)), os.DirFS(first.Dir)))
	}
	b := openBrowser(bench)
	defer b.leave()
	bench.Run("open", func(bench *testing.B) {
		defer b.leave()
		for bench.Loop() {
			b.visit(serve(bench, runs))
		}
	})
	b.visit(serve(bench, runs))
	b.screenshot("many")
	bench.Run("redraw", func(bench *testing.B) {
		for bench.Loop() {
			b.eval(`set('#smoothing', 0.5); document.body.offsetHeight`)
		}
	})
}
