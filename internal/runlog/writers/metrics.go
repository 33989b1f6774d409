// Package writers writes a run's records to its folder: metrics.jsonl, TensorBoard's
// event files, previews and tables.
package writers

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/train/score"
	"github.com/stipple-ml/stipple/task"
)

// Metrics appends a flat JSON object for each record.
type Metrics struct {
	file    atomicfile.File
	rows    int
	pending []byte // what a failed write left over, to be tried again
}

// OpenMetrics appends to a file that has some rows.
func OpenMetrics(files atomicfile.FS, path string, rows int) (*Metrics, error) {
	file, err := files.Append(path)
	return &Metrics{file: file, rows: rows}, err
}

// Write implements [task.Sink]. A row's epoch counts from 1, and is 0 before training.
func (m *Metrics) Write(r task.Record) error {
	if len(r.Figures) == 0 {
		return nil
	}
	split, _ := json.Marshal(r.Split)
	m.pending = fmt.Appendf(m.pending, `{"step":%d,"epoch":%d,"split":%s`, r.Step, int(math.Ceil(r.Epoch)), split)
	if metrics, _ := json.Marshal(score.Defined(r.Figures)); len(metrics) > len("{}") {
		m.pending = append(append(m.pending, ','), metrics[1:len(metrics)-1]...)
	}
	m.pending = append(m.pending, "}\n"...)
	m.rows++
	return m.flush()
}

func (m *Metrics) flush() error {
	n, err := m.file.Write(m.pending)
	m.pending = m.pending[n:]
	return err
}

// Sync puts every row on the disk, and returns how many there are.
func (m *Metrics) Sync() (int, error) {
	if err := m.flush(); err != nil {
		return 0, err
	}
	return m.rows, m.file.Sync()
}

// Close closes the file.
func (m *Metrics) Close() error { return m.file.Close() }
