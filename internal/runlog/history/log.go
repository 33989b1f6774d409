package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/task"
)

// A Row is a line of metrics.jsonl.
type Row struct {
	Step    int
	Split   string
	Metrics task.Figures // with the epoch
	Start   int64        // in the file
	line    []byte
}

// End is where the next row starts.
func (r Row) End() int64 { return r.Start + int64(len(r.line)) }

// ReadRows visits the rows from a place in the file, until visit returns false. It passes over
// damaged lines, and stops before one that is still being written.
func ReadRows(file io.ReaderAt, from int64, visit func(Row) bool) error {
	lines := bufio.NewReader(io.NewSectionReader(file, from, math.MaxInt64-from))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		row := Row{Start: from, line: line}
		from = row.End()
		if row.parse() && !visit(row) {
			return nil
		}
	}
}

func (r *Row) parse() bool {
	var fields map[string]any
	if json.Unmarshal(r.line, &fields) != nil {
		return false
	}
	r.Split, _ = fields["split"].(string)
	r.Metrics = task.Figures{}
	for name, field := range fields {
		if value, ok := field.(float64); ok && name == "step" {
			r.Step = int(value)
		} else if ok {
			r.Metrics[name] = value
		}
	}
	return r.Split != ""
}

// Overall reports whether a metric is one for all classes together.
func Overall(metric string) bool { return !strings.Contains(metric, "/") }

// A log is metrics.jsonl, summed up as curves, with an index to its rows.
type log struct {
	Curves            []*Curve
	Splits            []string
	curves            map[[2]string]*Curve
	index             []rowOffset
	latest, validated Row
	skipped           int64 // bytes between rows
}

type rowOffset struct {
	step  int
	start int64
}

// tail reads on from the latest row, or starts again if a resumed run has replaced that.
func (l *log) tail(file io.ReaderAt) error {
	line := make([]byte, len(l.latest.line))
	if _, err := file.ReadAt(line, l.latest.Start); err != nil || len(line) == 0 || !bytes.Equal(line, l.latest.line) {
		*l = log{Splits: []string{Train}, curves: map[[2]string]*Curve{}}
	}
	return ReadRows(file, l.latest.End(), func(row Row) bool {
		l.skipped += row.Start - l.latest.End()
		l.latest = row
		l.index = append(l.index, rowOffset{row.Step, row.Start})
		if row.Split != Train {
			l.validated = row
		}
		if !slices.Contains(l.Splits, row.Split) {
			l.Splits = append(l.Splits, row.Split)
		}
		for _, metric := range slices.Sorted(maps.Keys(row.Metrics)) {
			if c := l.curve(row.Split, metric); c != nil {
				c.add(row.Step, row.Metrics[metric])
			}
		}
		return true
	})
}

// curve is nil for a metric that gets none. Those by class are many, so they get a coarse
// one, and only in validation.
func (l *log) curve(split, metric string) *Curve {
	const fine, coarse, maxCurves = 512, 32, 1000
	key := [2]string{split, metric}
	if c := l.curves[key]; c != nil {
		return c
	}
	c := &Curve{Split: split, Metric: metric, capacity: fine, width: 1}
	if !Overall(metric) && !strings.HasPrefix(metric, "lr/") {
		c.capacity = coarse
		if split == Train || len(l.Curves) >= maxCurves {
			return nil
		}
	}
	l.curves[key], l.Curves = c, append(l.Curves, c)
	return c
}

// rowsAt gives those that can be read.
func (r *Run) rowsAt(step int) (rows []Row) {
	first := sort.Search(len(r.index), func(i int) bool { return r.index[i].step >= step })
	if first == len(r.index) {
		return nil
	}
	file, err := r.Open(runfolder.Metrics)
	if err != nil {
		return nil
	}
	defer file.Close()
	_ = ReadRows(file, r.index[first].start, func(row Row) bool {
		if row.Step == step {
			rows = append(rows, row)
		}
		return row.Step == step
	})
	return rows
}
