package inference

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/runlog/console"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/task"
)

// A unit is samples that one rank does together: the time points of a file, or the frames of a video. Most are single samples.
type unit []*dataset.Entry

func filesOf(e *dataset.Entry) []string {
	return slices.Concat(slices.Collect(maps.Values(e.Files))...)
}

// unitsOf joins the samples that have a file in common, where that means that they belong together.
func unitsOf(schema dataset.Schema, entries []*dataset.Entry) (units []unit) {
	sequential := schema.Sequences || slices.ContainsFunc(schema.Fields, func(f dataset.Field) bool { return f.Neighbour })
	parents, firstWith := make([]int, len(entries)), map[string]int{} // a disjoint-set forest
	root := func(i int) int {
		for parents[i] != i {
			i, parents[i] = parents[i], parents[parents[i]]
		}
		return i
	}
	for i, e := range entries {
		parents[i] = i
		if !sequential && e.Frame == nil {
			continue
		}
		for _, file := range filesOf(e) {
			if other, seen := firstWith[file]; seen {
				a, b := root(i), root(other)
				parents[max(a, b)] = min(a, b)
			} else {
				firstWith[file] = i
			}
		}
	}
	places := map[int]int{}
	for i, e := range entries {
		if root(i) == i {
			places[i], units = len(units), append(units, nil)
		}
		units[places[root(i)]] = append(units[places[root(i)]], e)
	}
	return units
}

// statOf describes a file, or the one that holds it, as a video does its frames.
func statOf(path string) (size int64, changed time.Time) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil {
			return info.Size(), info.ModTime()
		}
	}
	return 0, time.Now()
}

// shareOut gives each unit a rank: the largest first, to the rank with the least so far.
func shareOut(units []unit, ranks int) []int {
	sizes, order := make([]int64, len(units)), make([]int, len(units))
	for i, u := range units {
		for _, e := range u {
			for _, file := range filesOf(e) {
				size, _ := statOf(file)
				sizes[i] += size + 1
			}
		}
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sizes[b], sizes[a]) })
	owners, loads := make([]int, len(units)), make([]int64, ranks)
	for _, i := range order {
		owners[i] = slices.Index(loads, slices.Min(loads))
		loads[owners[i]] += sizes[i]
	}
	return owners
}

// An outcome is all that a unit adds to what is reported and tabulated at the end.
type outcome struct {
	Done     int
	Scores   []scored
	Tally    tasks.Tally
	Notes    []dataset.Notes // by entry
	Warnings []string
	Problems []fault.Remote
}

type scored struct {
	ID      string
	Totals  task.Totals
	Seconds float64
}

// A batch takes samples through a model, on any number of ranks. Rank 0 ends up as if it had done them all, in order.
type batch struct {
	*Model
	world   cluster.World
	console *console.Console
	finder  *find.Finder
	out     string
	// do deals with one sample. An error that skippable accepts is that sample's problem, and the others are still done.
	do        func(e *dataset.Entry, results tasks.Results, o *outcome) error
	skippable func(error) bool
	score     func(scored) error
	progress  *progress // or nil

	results tasks.Results
	done    int
}

// quiet gives a rank its console, on which only rank 0 is heard.
func quiet(w cluster.World, out *console.Console) *console.Console {
	if w.IsRankZero() {
		return out
	}
	return console.New(io.Discard)
}

// run is collective. It writes what covers all samples even after an error.
func (b *batch) run(entries []*dataset.Entry) (err error) {
	b.results = b.Setup.Results(b.out, b.finder.Note)
	units := unitsOf(b.Kind.Schema, entries)
	outcomes, owners := map[int]*outcome{}, make([]int, len(units))
	if b.world.IsRankZero() {
		outcomes = b.progress.earlier(units, b.console.Logf)
		var left []unit
		for i, u := range units {
			if outcomes[i] == nil {
				left = append(left, u)
			}
		}
		shares := shareOut(left, b.world.Size())
		for i := range units {
			if outcomes[i] == nil {
				owners[i], shares = shares[0], shares[1:]
			}
		}
	}
	owners = cluster.AllGather(b.world, owners)[0]
	position := 0
	for i, u := range units {
		if outcomes[i] == nil && owners[i] == b.world.Rank && err == nil {
			outcomes[i], err = b.process(u, position, len(entries))
		}
		if !b.world.Distributed() && outcomes[i] != nil {
			err = errors.Join(err, b.collect(u, outcomes[i]))
			delete(outcomes, i)
		}
		position += len(u)
	}
	b.console.Finish()
	err = b.world.SyncError(err)
	var failure error
	if all := cluster.AllGather(b.world, outcomes); b.world.IsRankZero() {
		for i, u := range units {
			if o := all[owners[i]][i]; o != nil {
				failure = errors.Join(failure, b.collect(u, o))
			}
		}
		failure = errors.Join(failure, b.results.Close(), joinFrames(b.Recipe, entries, b.out))
		if err == nil && failure == nil {
			b.progress.finish()
		}
	}
	return errors.Join(err, b.world.SyncError(failure))
}

func (b *batch) process(u unit, position, total int) (o *outcome, err error) {
	var notes dataset.Listing
	o = &outcome{}
	results := b.Setup.Results(b.out, notes.Note)
	for i := 0; i < len(u) && err == nil; i++ {
		b.console.ShowCount(position+i, total)
		err = unwritable(b.finder.File(u[i]), b.do(u[i], results, o))
		if err == nil {
			o.Done++
		} else if b.skippable(err) {
			o.Problems, err = append(o.Problems, fault.ToRemote(err)), nil
		}
		o.Notes = append(o.Notes, u[i].Notes)
	}
	tally, failure := results.Tally()
	o.Tally, o.Warnings = tally, notes.Notes
	if o.Done == len(u) && failure == nil {
		b.progress.record(u, o)
	}
	return o, errors.Join(err, failure)
}

func (b *batch) collect(u unit, o *outcome) (err error) {
	b.done += o.Done
	b.results.Merge(o.Tally)
	for i, notes := range o.Notes {
		u[i].Notes.Add(notes...)
	}
	for _, warning := range o.Warnings {
		b.finder.Note("%s", warning)
	}
	for _, problem := range o.Problems {
		b.finder.Problems = append(b.finder.Problems, problem)
	}
	for _, s := range o.Scores {
		err = cmp.Or(err, b.score(s))
	}
	return err
}
