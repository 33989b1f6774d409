package report_test

import (
	"bufio"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A browser is a tab of headless Chromium, driven through the DevTools protocol on a pipe.
// Any exception, policy violation or failed request fails the test.
type browser struct {
	t       testing.TB
	pipe    *os.File
	replies *bufio.Reader
	session string
	calls   int
	// failing lets requests fail.
	failing bool
}

type object = map[string]any

func openBrowser(t testing.TB) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil || runtime.GOOS == "windows" {
		Lacks(t, "put chromium on PATH, on a Unix")
	}
	in, commands, err := os.Pipe()
	Check(err)
	replies, out, err := os.Pipe()
	Check(err)
	profile := Must(os.MkdirTemp("", "chromium")) // not t.TempDir: its helpers may write there after it has exited
	process := exec.Command(program, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	process.ExtraFiles = []*os.File{in, out}
	Check(process.Start())
	in.Close()
	out.Close()
	t.Cleanup(func() {
		commands.Close() // which ends it
		_, _, _ = process.Wait(), replies.Close(), os.RemoveAll(profile)
	})

	b := &browser{t: t, pipe: commands, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Runtime.enable", object{}, nil)
	b.call("Log.enable", object{}, nil)
	b.resize(1440, 900)
	return b
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.calls++
	message := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	Must(b.pipe.Write(append(Must(json.Marshal(message)), 0)))
	for {
		var reply struct {
			ID                    int
			Method                string
			Result, Params, Error json.RawMessage
		}
		text := Must(b.replies.ReadBytes(0))
		Check(json.Unmarshal(text[:len(text)-1], &reply))
		switch {
		case reply.Error != nil:
			b.t.Fatalf("%s: %s", method, reply.Error)
		case reply.Method == "Runtime.exceptionThrown", reply.Method == "Log.entryAdded" && !b.failing && strings.Contains(string(reply.Params), `"level":"error"`):
			b.t.Fatalf("the page reports %.1000s", reply.Params)
		case reply.ID == b.calls && result != nil:
			Check(json.Unmarshal(reply.Result, result))
			return
		case reply.ID == b.calls:
			return
		}
	}
}

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

func (b *browser) visit(url string) {
	b.t.Helper()
	b.open(url)
	b.until(`!!one('#validation').dataset.step`)
}

// open loads a page afresh.
func (b *browser) open(url string) {
	b.t.Helper()
	b.leave()
	b.call("Page.navigate", object{"url": url}, nil)
	b.until(`!!one('h1')`)
}

// leave ends the page's polling, which would fail once its server has stopped.
func (b *browser) leave() {
	b.call("Page.navigate", object{"url": "about:blank"}, nil)
	b.until(`location.href === 'about:blank'`)
}

func (b *browser) text(expression string) (text string) {
	b.t.Helper()
	Check(json.Unmarshal([]byte(b.eval(expression)), &text))
	return text
}

func (b *browser) press(key string) {
	event := object{"type": "keyDown", "key": key, "windowsVirtualKeyCode": map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}[key]}
	if key == "Enter" {
		event["text"] = "\r"
	}
	b.call("Input.dispatchKeyEvent", event, nil)
	b.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil)
}

// tap touches the middle of an element with a finger.
func (b *browser) tap(selector string) {
	b.call("Input.dispatchTouchEvent", object{"type": "touchStart", "touchPoints": []object{b.place(selector, 0.5)}}, nil)
	b.call("Input.dispatchTouchEvent", object{"type": "touchEnd", "touchPoints": []object{}}, nil)
}

const helpers = `
	const one = s => document.querySelector(s), all = s => [...document.querySelectorAll(s)], texts = s => all(s).map(n => n.textContent);
	const set = (s, value) => { one(s)[typeof value === 'boolean' ? 'checked' : 'value'] = value; one(s).dispatchEvent(new Event('input')); };`

// eval gives an expression's value, as JSON.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": "{" + helpers + expression + "}", "returnByValue": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %.600s", expression, reply.ExceptionDetails)
	}
	return string(Must(json.Marshal(reply.Result.Value)))
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}

func (b *browser) until(condition string) {
	b.t.Helper()
	Eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

// place is at a share of an element's width.
func (b *browser) place(selector string, share float64) object {
	var box struct{ X, Y, Width, Height float64 }
	Check(json.Unmarshal([]byte(b.eval("one('"+selector+"').scrollIntoView({block: 'center'}); one('"+selector+"').getBoundingClientRect().toJSON()")), &box))
	return object{"x": box.X + share*box.Width, "y": box.Y + box.Height/2}
}

func (b *browser) mouse(kind, selector string, share float64) {
	event := b.place(selector, share)
	maps.Copy(event, object{"type": kind, "button": "left", "clickCount": 1})
	b.call("Input.dispatchMouseEvent", event, nil)
}

func (b *browser) setTheme(theme string) {
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": theme}}}, nil)
}

// screenshot saves the whole page in both themes, if STIPPLE_SCREENSHOTS names a folder.
func (b *browser) screenshot(name string) {
	dir := os.Getenv("STIPPLE_SCREENSHOTS")
	if dir == "" {
		return
	}
	var size []int
	Check(json.Unmarshal([]byte(b.eval("[innerWidth, one('#viewer').open ? innerHeight : document.body.scrollHeight, innerHeight]")), &size))
	defer b.resize(size[0], size[2])
	b.resize(size[0], size[1])
	for _, theme := range []string{"dark", "light"} {
		b.setTheme(theme)
		var shot struct{ Data []byte }
		b.call("Page.captureScreenshot", object{}, &shot)
		Write(filepath.Join(dir, name+"-"+theme+".png"), string(shot.Data))
	}
}
