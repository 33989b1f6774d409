package compare

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// WriteText writes a row for each run, and the mean after each group. Settings that would
// crowd out the metrics go in a table of their own.
func (t *Table) WriteText(w io.Writer) error {
	const roomForKeys = 60
	keys, entries := t.Keys, t.entries()
	var rows [][]string
	if t.keysWidth() > roomForKeys {
		keys, rows = nil, [][]string{append([]string{"setting"}, each(entries, func(e *Entry) string { return e.Name })...)}
		for _, key := range t.Keys {
			rows = append(rows, append([]string{key}, each(entries, func(e *Entry) string { return e.brief(key) })...))
		}
		rows = append(rows, nil)
	}
	rows = append(rows, slices.Concat([]string{"run"}, keys, []string{"set", "step"}, t.Metrics))
	for i, g := range t.Groups {
		for _, e := range g.Entries {
			name := e.Name
			if e.State != history.Finished && e.State != "" {
				name += " (" + e.State + ")"
			}
			best := []string{e.Set, strconv.Itoa(e.Step)}
			rows = append(rows, slices.Concat([]string{name}, each(keys, e.brief), best, cells(t.Metrics, e.Metrics, "%.4f")))
		}
		if g.Mean != nil {
			gap := make([]string, len(keys)+2)
			rows = append(rows, slices.Concat([]string{fmt.Sprint("  mean of ", len(g.Entries))}, gap, cells(t.Metrics, g.Mean, "%.4f")),
				slices.Concat([]string{"  ± sd"}, gap, cells(t.Metrics, g.StdDev, "%.4f")))
		}
		if g.Mean != nil && i+1 < len(t.Groups) {
			rows = append(rows, make([]string, len(rows[len(rows)-1])))
		}
	}
	return align(w, rows)
}

func (t *Table) keysWidth() (total int) {
	for _, key := range t.Keys {
		total += 2 + max(len(key), slices.Max(each(t.entries(), func(e *Entry) int { return len(e.brief(key)) })))
	}
	return total
}

// brief cuts the middle out of a long value, since paths and lists differ at either end.
func (e *Entry) brief(key string) string {
	const end = 18
	value := []rune(cmp.Or(e.settings[key], "-"))
	if len(value) > 2*end+1 {
		value = slices.Concat(value[:end], []rune("…"), value[len(value)-end:])
	}
	return string(value)
}

func align(w io.Writer, rows [][]string) error {
	var text bytes.Buffer // whose writes cannot fail
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, console.Printable(strings.Join(each(row, strings.NewReplacer("\t", " ", "\n", " ").Replace), "\t")))
	}
	err := table.Flush()
	for line := range strings.Lines(text.String()) {
		if err == nil {
			_, err = fmt.Fprintln(w, strings.TrimRight(line, " \n"))
		}
	}
	return err
}

// WriteCSV writes every metric in full. A group of several runs ends in a row of means and one of deviations.
func (t *Table) WriteCSV(w io.Writer) error {
	metrics := t.allMetrics()
	header := slices.Concat([]string{"group", "statistic", "run", "state"}, t.Keys, []string{"set", "step"}, metrics)
	rows := [][]string{each(header, writers.Text)}
	for i, g := range t.Groups {
		add := func(statistic, name, state, step string, of []*Entry, values task.Figures) {
			settings := each(t.Keys, func(key string) string {
				if !shared(of, key) {
					return ""
				}
				if _, err := strconv.ParseFloat(of[0].settings[key], 64); err == nil {
					return of[0].settings[key]
				}
				return writers.Text(of[0].settings[key])
			})
			rows = append(rows, slices.Concat([]string{strconv.Itoa(i + 1), statistic, writers.Text(name), writers.Text(state)},
				settings, []string{writers.Text(of[0].Set), step}, cells(metrics, values, "%v")))
		}
		for _, e := range g.Entries {
			add("", e.Name, e.State, strconv.Itoa(e.Step), []*Entry{e}, e.Metrics)
		}
		if g.Mean != nil {
			add("mean", "", "", "", g.Entries, g.Mean)
			add("sd", "", "", "", g.Entries, g.StdDev)
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func cells(names []string, metrics task.Figures, format string) []string {
	return each(names, func(name string) string {
		if value, ok := metrics[name]; ok {
			return score.Format(format, name, value)
		}
		return ""
	})
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
