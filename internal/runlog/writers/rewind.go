package writers

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// A Mark is where a checkpoint stands in metrics.jsonl.
type Mark struct {
	Rows      int
	Step      int  // -1 is before the first row
	Validated bool // that step's validation is among the rows
}

// RewindMetrics keeps the rows up to a checkpoint, and counts them. The run will write the later ones again.
// Rows are picked by their steps, so damage to some costs no others. It is reported, and the file is backed up.
func RewindMetrics(f *runfolder.Folder, to Mark, logf func(format string, args ...any)) (rows int, err error) {
	path := f.Path(runfolder.Metrics)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	kept, rows := rowsUpTo(text, to)
	onlyLater := bytes.HasPrefix(text, kept)
	if onlyLater && rows == to.Rows {
		if len(kept) == len(text) {
			return rows, nil
		}
		return rows, os.Truncate(path, int64(len(kept)))
	}
	logf("warning: %s is damaged: %d of its %d rows up to step %d are left. The weights are not affected",
		path, rows, to.Rows, to.Step)
	if bytes.Equal(kept, text) {
		return rows, nil
	}
	backup, err := f.BackUp(runfolder.Metrics)
	if err != nil {
		return 0, err
	}
	logf("%s as it was found is kept as %s", runfolder.Metrics, backup)
	return rows, atomicfile.Replace(f.FS, path, atomicfile.Text(string(kept)))
}

type rowKey struct {
	Step  int    `json:"step"`
	Split string `json:"split"`
}

// rowsUpTo also finds the rows that have lost the line break before or after them.
func rowsUpTo(text []byte, to Mark) (kept []byte, rows int) {
	seen := map[rowKey]bool{}
	for line := range bytes.Lines(text) {
		for start := bytes.IndexByte(line, '{'); start >= 0; start = bytes.IndexByte(line, '{') {
			line = line[start:]
			var key rowKey
			decoder := json.NewDecoder(bytes.NewReader(line))
			if decoder.Decode(&key) != nil || key.Split == "" {
				line = line[1:]
				continue
			}
			row := line[:decoder.InputOffset()]
			line = line[len(row):]
			if !seen[key] && (key.Step < to.Step || key.Step == to.Step && (key.Split == "train" || to.Validated)) {
				seen[key], kept = true, append(append(kept, row...), '\n')
			}
		}
	}
	return kept, len(seen)
}
