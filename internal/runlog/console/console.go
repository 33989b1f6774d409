// Package console tells the user how a run is going: with a progress bar on a
// terminal, with plain lines elsewhere, and with every line in train.log.
package console

import (
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// A Console writes on a best-effort basis: a closed pipe must not end a run.
type Console struct {
	out      io.Writer
	terminal int // its descriptor, or -1
	log      io.Writer
	early    []string // lines for the log, until it is open

	bar     string
	status  string
	origin  config.Clock // when the speed was first measured
	printed time.Time
}

// New returns a console. A nil writer is silent.
func New(out io.Writer) *Console {
	c := &Console{out: out, terminal: -1}
	if out == nil {
		c.out = io.Discard
	}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		c.terminal = int(f.Fd())
	}
	return c
}

// LogTo copies every line, those written so far included, to a log.
func (c *Console) LogTo(log io.Writer) {
	c.log = log
	if log != nil {
		fmt.Fprint(log, strings.Join(c.early, ""))
	}
	c.early = nil
}

// Printable replaces the control characters that a file's name could send to a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Logf writes a line to the output and to the log.
func (c *Console) Logf(format string, args ...any) {
	line := Printable(fmt.Sprintf(format, args...))
	c.AppendToLog(line)
	if c.bar != "" {
		fmt.Fprint(c.out, clearLine)
	}
	fmt.Fprint(c.out, line, "\n", c.bar)
}

// AppendToLog writes a line to the log only.
func (c *Console) AppendToLog(line string) {
	line = time.Now().Format(time.DateTime) + "  " + line + "\n"
	if c.log != nil {
		fmt.Fprint(c.log, line)
	} else if len(c.early) < 100 {
		c.early = append(c.early, line)
	}
}

const clearLine = "\r\x1b[K"

// Start sets the moment from which the speed is measured.
func (c *Console) Start(now config.Clock) { c.origin = now }

// ShowProgress updates the progress bar.
func (c *Console) ShowProgress(now config.Clock, loss float64) {
	rate := float64(now.Step-c.origin.Step) / max(now.Seconds-c.origin.Seconds, 1e-9)
	done, left := 0.0, math.Inf(1)
	steps := fmt.Sprint(now.Step)
	if now.Length > 0 {
		done, left = float64(now.Step)/float64(now.Length), float64(now.Length-now.Step)/rate
		steps += fmt.Sprint("/", now.Length)
	}
	if now.MaxTime > 0 {
		done = max(done, now.Seconds/now.MaxTime)
		left = min(left, now.MaxTime-now.Seconds)
	}
	c.status = fmt.Sprintf("%.3g steps/s, %s left", rate, Duration(left))
	c.draw(done, fmt.Sprintf(" %s  loss %.4f  %s", steps, loss, c.status))
}

// ShowCount shows a bar for work on a number of files.
func (c *Console) ShowCount(done, total int) {
	c.draw(float64(done)/float64(total), fmt.Sprintf(" %d/%d", done, total))
}

func (c *Console) draw(done float64, text string) {
	if c.terminal < 0 {
		return
	}
	columns, _, err := term.GetSize(c.terminal)
	if err != nil || columns < 1 {
		columns = 80
	}
	width := min(max(columns-len(text)-1, 0), 30)
	filled := int(min(done, 1) * float64(width))
	c.bar = strings.Repeat("━", filled) + strings.Repeat("·", width-filled) + text[:min(len(text), columns-1)]
	fmt.Fprint(c.out, clearLine, c.bar)
}

// Finish removes the progress bar.
func (c *Console) Finish() {
	if c.bar != "" {
		fmt.Fprint(c.out, clearLine)
	}
	c.bar = ""
}

// Duration writes seconds as 1h2m3s.
func Duration(seconds float64) string {
	return (time.Duration(min(max(seconds, 0), 1e9)+0.5) * time.Second).String()
}

// Write implements [task.Sink]. Training rows go to a plain stream only every few seconds.
func (c *Console) Write(r task.Record) error {
	const pause = 5 * time.Second
	if len(r.Figures) == 0 {
		return nil
	}
	line := func(keep func(name string) bool) string {
		var text strings.Builder
		fmt.Fprintf(&text, "step %d  epoch %.1f  %s:", r.Step, r.Epoch, r.Split)
		for _, name := range slices.Sorted(maps.Keys(score.Defined(r.Figures))) {
			if keep(name) {
				fmt.Fprintf(&text, "  %s %s", name, score.Format("%.4g", name, r.Figures[name]))
			}
		}
		return text.String()
	}
	overall := func(name string) bool { return !strings.Contains(name, "/") }
	if r.Split != "train" {
		c.Logf("%s", line(func(name string) bool {
			variant := strings.Contains(name, "_pooled") || strings.Contains(name, "_pp")
			return overall(name) && !strings.HasPrefix(name, "loss_") && !variant
		}))
		return nil
	}
	c.AppendToLog(line(overall))
	if c.terminal < 0 && time.Since(c.printed) > pause {
		c.printed = time.Now()
		brief := line(func(name string) bool { return name == "loss" || name == "lr" || name == "grad_norm" })
		fmt.Fprintf(c.out, "%s  (%s)\n", brief, c.status)
	}
	return nil
}
