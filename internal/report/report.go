// Package report writes a run's report.html: one page that needs no other file.
package report

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/disk"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/picture"
	"github.com/stipple-ml/stipple/internal/runfolder"
	"github.com/stipple-ml/stipple/internal/score"
	"github.com/stipple-ml/stipple/task"
)

//go:embed report.html
var source string

var page = template.Must(template.New("").Funcs(template.FuncMap{"shares": picture.Shares}).Parse(source))

// A Report is a sink that remembers each split's last validation.
type Report struct {
	Folder *runfolder.Folder
	Config string
	latest map[string]task.Record
}

// Write implements [task.Sink].
func (r *Report) Write(record task.Record) error {
	if record.Split != "train" || len(record.Figures) == 0 {
		if r.latest == nil {
			r.latest = map[string]task.Record{}
		}
		r.latest[record.Split] = record
	}
	return nil
}

// Publish writes the page, with curves from metrics.jsonl.
func (r *Report) Publish(step int) error {
	type split struct {
		task.Record
		Images []template.URL
	}
	content := struct {
		Name, Config string
		Step         int
		Charts       []chart
		Splits       []split
	}{Name: filepath.Base(r.Folder.Dir), Config: r.Config, Step: step}

	rows, err := readRows(r.Folder.Path(runfolder.Metrics))
	if err != nil {
		return err
	}
	names := []string{"loss"}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.latest))) {
		s := split{Record: r.latest[name]}
		s.Figures = score.Defined(s.Figures)
		for _, figure := range slices.Sorted(maps.Keys(s.Figures)) {
			if !strings.Contains(figure, "/") && !strings.HasPrefix(figure, "loss") && !slices.Contains(names, figure) {
				names = append(names, figure)
			}
		}
		s.Tables = slices.DeleteFunc(slices.Clone(s.Tables), func(t task.Table) bool { return len(t.Rows) > 64 })
		for _, title := range slices.Sorted(maps.Keys(s.Pictures)) {
			var encoded bytes.Buffer
			if err := imageio.EncodePNG(&encoded, s.Pictures[title]); err != nil {
				return err
			}
			s.Images = append(s.Images, template.URL("data:image/png;base64,"+base64.StdEncoding.EncodeToString(encoded.Bytes())))
		}
		content.Splits = append(content.Splits, s)
	}
	for _, name := range append(names, "lr", "grad_norm") {
		if c := newChart(name, rows); len(c.Lines) > 0 {
			content.Charts = append(content.Charts, c)
		}
	}
	return disk.Publish(r.Folder.Path(runfolder.Report), func(w io.Writer) error { return page.Execute(w, content) })
}

func readRows(path string) (rows []map[string]any, err error) {
	text, err := os.ReadFile(path)
	for line := range bytes.Lines(text) {
		var row map[string]any
		if json.Unmarshal(line, &row) == nil {
			rows = append(rows, row)
		}
	}
	return rows, err
}
