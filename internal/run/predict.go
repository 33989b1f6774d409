package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/console"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
	"github.com/stipple-ml/stipple/internal/runfolder"
)

// Usage describes what to do with a trained model.
type Usage struct {
	Model     string
	Inputs    []string
	Overrides []string
	Out       string
	Messages  io.Writer
}

// Predict writes a prediction for each input. A bad file is reported and the others are still done.
func Predict(ctx context.Context, u Usage) error {
	out := console.New(u.Messages)
	m, err := loadModel(u.Model, u.Overrides, out.Say)
	if err != nil {
		return err
	}
	defer m.Engine.Close()
	entries, err := m.listInputs(u, out.Say)
	if err != nil {
		return err
	}
	reader := dataset.NewReader(&m.Data, m.kind.Fields, 0)
	var failures []error
	for i, e := range entries {
		out.Count(i, len(entries))
		if err := m.predictFile(ctx, reader, e, u.Out); errors.Is(err, fault.ErrInput) {
			failures = append(failures, err)
		} else if err != nil {
			out.Finish()
			return err
		}
	}
	out.Finish()
	if len(entries) == 1 && len(failures) == 1 {
		return failures[0]
	}
	for _, err := range failures {
		out.Say("%v", err)
	}
	out.Say("wrote the predictions for %d of %d images to %s", len(entries)-len(failures), len(entries), u.Out)
	if len(failures) > 0 {
		return fault.Input("%d of %d images failed", len(failures), len(entries))
	}
	return nil
}

func (m *model) predictFile(ctx context.Context, reader *dataset.Reader, e *dataset.Entry, out string) error {
	s, err := reader.Read(e)
	if err != nil {
		return err
	}
	outputs, err := m.Outputs(ctx, s, m.Predict.Flip)
	if err != nil {
		return err
	}
	return m.write(out, s, m.Decode(outputs))
}

func (m *model) write(out string, s, prediction data.Sample) error {
	if err := m.kind.Write(m.Config, filepath.Join(out, s.ID), prediction); err != nil || !m.Predict.Previews {
		return err
	}
	return imageio.WritePNG(filepath.Join(out, runfolder.Previews, s.ID+".png"), m.Task.Preview(s, prediction))
}

// listInputs takes files, folders of images, and folders in the data layout.
func (m *model) listInputs(u Usage, say func(string, ...any)) (entries []*dataset.Entry, err error) {
	for _, input := range u.Inputs {
		info, err := os.Stat(input)
		if err != nil {
			return nil, fault.Unreadable(input, err)
		}
		if !info.IsDir() {
			entries = append(entries, &dataset.Entry{ID: dataset.Stem(filepath.Base(input)), Files: []string{input}})
			continue
		}
		if train, val, err := dataset.Parts(input, m.kind.Fields); err == nil {
			folder := filepath.Join(cmp.Or(val, train), m.kind.Fields[0].Name)
			if _, err := os.Stat(folder); err == nil {
				input = folder
				say("predicting %s", input)
			}
		}
		found, err := dataset.List(input)
		if err != nil {
			return nil, err
		}
		// Earlier results in a folder below the inputs are not inputs.
		if below, err := filepath.Rel(resolved(input), resolved(u.Out)); err == nil && below != "." {
			found = slices.DeleteFunc(found, func(e *dataset.Entry) bool { return strings.HasPrefix(e.ID, filepath.ToSlash(below)+"/") })
		}
		entries = append(entries, found...)
	}
	if err := dataset.SortDistinct(entries); err != nil {
		return nil, err
	}
	return entries, m.checkDestinations(entries, u.Out)
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	full, _ := filepath.Abs(path)
	return full
}

// checkDestinations refuses results that would land on an input, in a data set, or on each other.
func (m *model) checkDestinations(entries []*dataset.Entry, out string) error {
	taken := map[string]string{}
	key := func(path string) string {
		return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
	}
	for _, e := range entries {
		for _, file := range e.Files {
			taken[dataset.Stem(key(file))], taken[dataset.Stem(resolved(file))] = file, file
		}
	}
	for _, e := range entries {
		for _, path := range []string{filepath.Join(out, e.ID), filepath.Join(out, runfolder.Previews, e.ID)} {
			if other, clash := taken[key(path)]; clash {
				return fault.Input("the results for %s would take the name of %s: choose another --out", e.Files[0], other)
			}
			if _, err := os.Lstat(path + ".png"); err == nil && dataset.InLayout(key(path), m.kind.Fields) {
				return fault.Input("the results for %s would replace %s.png, which is part of a data set: choose another --out", e.Files[0], path)
			}
			taken[key(path)] = "those for " + e.Files[0]
		}
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return fault.Input("cannot create --out: %w", err)
	}
	return nil
}
