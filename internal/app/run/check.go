package run

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/task"
)

// CheckData lists every problem in some data and, if there is none, describes it and
// the plan, and draws a contact sheet. It trains nothing.
func CheckData(ctx context.Context, source string, overrides []string, sheet string, w io.Writer) error {
	r, err := readRecipe(source, overrides)
	if err != nil {
		return err
	}
	say := console.New(w).Logf
	r, err = r.tuned(cluster.World{}, nil, say)
	if err != nil {
		return err
	}
	sets, err := r.findData(ctx, cluster.World{}, &past{})
	if sets == nil {
		return err
	}
	for _, problem := range sets.Problems {
		say("problem: %v", problem)
	}
	for _, note := range sets.Notes {
		say("warning: %s", note)
	}
	usable := (&dataset.Finder{Schema: sets.Schema}).Usable(sets.Entries())
	var t *task.Task
	if err != nil {
		err = fault.Input("problems found: %d", len(sets.Problems))
		t, _ = r.task()
		if t == nil || usable == nil {
			return err
		}
		usable = (&dataset.Finder{Schema: sets.Schema}).Fitting(usable, &r.Data)
		if usable == nil {
			return err
		}
		say("usable samples: %d; %s", len(usable), sizes(usable))
	} else {
		t, err = r.task()
		if err != nil {
			return err
		}
		if _, err := r.setup.Augmentation(sets); err != nil {
			return err
		}
		if err := r.planMemory(&platform{}, t); err != nil {
			return err
		}
		say("%s", strings.Join(append(r.summary(sets)[:1], r.planLines()...), "\n"))
	}
	if err := r.printBalance(w, sets); err != nil {
		return err
	}
	picture, failure := r.contactSheet(t, usable, 12)
	if picture == nil {
		return cmp.Or(err, failure)
	}
	failure = r.writeSheet(sheet, picture, sets)
	if failure == nil {
		say("contact sheet: %s", sheet)
	}
	return cmp.Or(err, failure)
}

func (r *recipe) writeSheet(path string, picture image.Image, sets *dataset.Sets) error {
	if target, err := os.Stat(path); err == nil {
		for _, e := range sets.Entries() {
			for _, file := range slices.Concat(slices.Collect(maps.Values(e.Files))...) {
				if info, err := os.Stat(file); err == nil && os.SameFile(info, target) {
					return fault.Input("%s is part of a data set: choose another --out", path)
				}
			}
		}
	}
	if err := r.checkOutside(filepath.Dir(path)); err != nil {
		return err
	}
	return imageio.WritePNG(path, picture)
}

// printBalance gives each class's share of the pixels of each set, and the samples that have it.
func (r *recipe) printBalance(w io.Writer, sets *dataset.Sets) error {
	if len(r.Data.Classes) == 0 {
		return nil
	}
	rows := append([]string{"class"}, r.Data.Classes...)
	for _, set := range sets.All() {
		pixels, samples := dataset.ClassPixels(&r.Data, set.Entries)
		rows[0] += fmt.Sprintf("\t%s pixels\tsamples", set.Name)
		for class, share := range shareOfAll(pixels) {
			rows[1+class] += fmt.Sprintf("\t%.3g%%\t%d", share, samples[class])
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, console.Printable(row))
	}
	return table.Flush()
}
