package training

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/task"
)

// selfSplit is a run of 6 steps that holds out 2 of 10 samples.
func selfSplit(t *testing.T, settings ...string) attempt {
	root := filepath.Join(t.TempDir(), "data")
	Squares(root, 10)
	base := strings.Fields("engine=native model.widths=4 train.steps=6 train.batch=4 validate.every=2 log.previews=0 log.tensorboard=false")
	return attempt{Options: Options{Source: root, Overrides: append(base, settings...)}}.elsewhere(t)
}

func listed(run string) inventory.List {
	samples, _ := inventory.Read(filepath.Join(run, runfolder.Data))
	return samples
}

func inputsOf(samples inventory.List) (digests []string) {
	for _, s := range samples {
		digests = append(digests, s.Inputs)
	}
	return digests
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q is in:\n%s", part, text)
	}
}

// renameAll gives sample i the name newName(i), all at once.
func renameAll(root string, newName func(i int) string) {
	for _, field := range []string{"images", "labels"} {
		dir := filepath.Join(root, field)
		Check(os.Rename(dir, dir+"-old"))
		for i := range 10 {
			to := filepath.Join(dir, newName(i)+".png")
			Check(os.MkdirAll(filepath.Dir(to), 0o777))
			Check(os.Rename(filepath.Join(dir+"-old", fmt.Sprintf("s%d.png", i)), to))
		}
		Check(os.Remove(dir + "-old"))
	}
}

func reversed(i int) string { return fmt.Sprint("new", 9-i) }

// relabel changes a sample's labels, and not their size.
func relabel(root, id string) {
	path := filepath.Join(root, "labels", id+".png")
	file := Must(os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)) // so that a prefetching reader never finds it empty
	Must(file.Write([]byte{0}))
	Check(file.Close())
}

// asFirstRelease drops the digests that the first release did not record.
func asFirstRelease(run string) {
	path := filepath.Join(run, runfolder.Data)
	Check(os.WriteFile(path, regexp.MustCompile(`(?m),[^,]*$`).ReplaceAll(Must(os.ReadFile(path)), nil), 0o666))
	for _, s := range Must(runfolder.List(run)) {
		file, record := Must(checkpoint.Read(s.Path)), Record{}
		Check(json.Unmarshal([]byte(file.State), &record))
		record.HeldOutDigests = nil
		file.State = string(Must(json.Marshal(record)))
		var encoded strings.Builder
		Check(file.Encode(&encoded))
		Check(os.WriteFile(s.Path, []byte(encoded.String()), 0o666))
	}
}

func TestRenamingChangesNothing(t *testing.T) {
	for _, split := range []string{"data.val_fraction=0.2", "data.folds=5"} {
		unbroken := selfSplit(t, split)
		unbroken.must(t)
		for name, newName := range map[string]func(int) string{
			"all":        reversed,
			"swapped":    func(i int) string { return fmt.Sprint("s", (i+1)%10) },
			"subfolders": func(i int) string { return fmt.Sprintf("box%d/=%d", i/2, i) },
			"subjects":   func(i int) string { return fmt.Sprintf("sub-%d_%d", i%2, i) },
		} {
			t.Run(split+" "+name, func(t *testing.T) {
				a := selfSplit(t, split)
				a.until(3).must(t)
				if name != "subjects" {
					asFirstRelease(a.Out)
				}
				renameAll(a.Source, newName)
				said := a.until(4).must(t)
				contains(t, said, "8 for training, 2 in val", "renamed train/s")
				lacks(t, said+a.must(t), "starts again")
				SameRun(t, a.Out, unbroken.Out)
			})
		}
	}
}

func TestHeldOutSamplesStayHeldOut(t *testing.T) {
	for name, c := range map[string]struct {
		change func(a *attempt, held string)
		said   string
		lost   int
	}{
		"renamed and relabelled": {func(a *attempt, held string) { relabel(a.Source, held); renameAll(a.Source, reversed) }, "changed val/new", 0},
		"renamed, with no data.csv": {func(a *attempt, _ string) {
			Check(os.Remove(filepath.Join(a.Out, runfolder.Data)))
			renameAll(a.Source, reversed)
		}, "data.csv is missing", 0},
		"renamed in a manifest": {func(a *attempt, _ string) {
			rows := "sample,images,labels\n"
			for i := range 10 {
				rows += fmt.Sprintf("%s,images/s%d.png,labels/s%[2]d.png\n", reversed(i), i)
			}
			a.Source = filepath.Join(a.Source, "list.csv")
			Check(os.WriteFile(a.Source, []byte(rows), 0o666))
		}, "renamed train/s", 0},
		"its name goes to a training sample": {func(a *attempt, held string) {
			for _, field := range []string{"images", "labels"} {
				Check(os.Rename(filepath.Join(a.Source, field, listed(a.Out)[0].ID+".png"), filepath.Join(a.Source, field, held+".png")))
			}
		}, "held-out samples are missing", 1},
	} {
		t.Run(name, func(t *testing.T) {
			a := selfSplit(t)
			a.until(3).must(t)
			before := listed(a.Out)
			c.change(&a, before.Validation()[0].ID)
			contains(t, a.must(t), c.said)
			got, want := inputsOf(listed(a.Out).Validation()), inputsOf(before.Validation()[c.lost:])
			slices.Sort(got)
			if !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(listed(a.Out).In("train")) != 8 {
				t.Errorf("the split was %v, and is %v", before, listed(a.Out))
			}
		})
	}
}

func TestAValidationSetDoesNotVanish(t *testing.T) {
	a := selfSplit(t)
	a.until(3).must(t)
	aside := filepath.Join(t.TempDir(), "val")
	for _, field := range []string{"images", "labels"} {
		Check(os.MkdirAll(filepath.Join(aside, field), 0o777))
		for _, s := range listed(a.Out).Validation() {
			Check(os.Rename(filepath.Join(a.Source, field, s.ID+".png"), filepath.Join(aside, field, s.ID+".png")))
		}
	}
	if _, err := a.try(t); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "none of the run's validation samples") {
		t.Fatal(err)
	}
	Check(os.Rename(aside, filepath.Join(a.Source, "val")))
	contains(t, a.must(t), "8 for training, 2 in val")
}

func TestFineTuningWarnsOfSamplesThatTheSourceHasSeen(t *testing.T) {
	base := selfSplit(t, "train.steps=1", "data.val_fraction=0")
	base.must(t)
	renameAll(base.Source, reversed)
	contains(t, base.elsewhere(t).must(t, "data.val_fraction=0.2", "train.fine_tune="+base.Out+"@last"), "was trained on val/new")
}

// during does something once, after an update.
func (a attempt) during(step int, do func()) attempt {
	a.Callbacks = []task.Callback{callback(func(e task.Event) error {
		if e.Moment == task.Updated && e.Step == step {
			do()
		}
		return nil
	})}
	return a
}

func TestOverwritingDuringARun(t *testing.T) {
	for _, ranks := range []int{1, 2} {
		a := selfSplit(t, "data.cache_mb=0", "train.steps=12")
		var before inventory.List
		changing := a.during(3, func() {
			before = listed(a.Out)
			relabel(a.Source, before[0].ID)
			relabel(a.Source, before[9].ID) // the second of validation, which rank 1 reads
			same := filepath.Join(a.Source, "images", before[1].ID+".png")
			Check(os.WriteFile(same+"~", Must(os.ReadFile(same)), 0o666))
			Check(os.Rename(same+"~", same))
		})
		said := make([]string, ranks)
		cluster.InProcess(ranks, func(w cluster.World) {
			own := changing
			own.World = w
			var err error
			said[w.Rank], err = own.try(t)
			if err != nil {
				t.Error(err)
			}
		})
		contains(t, said[0], "warning: the data has changed during the run", "train/"+before[0].ID, "val/"+before[9].ID,
			"search for the best weights starts again", "model-previous.safetensors")
		for i, s := range listed(a.Out) {
			if changed := s.Digest != before[i].Digest; changed != (i == 0 || i == 9) {
				t.Errorf("%v was %v", s, before[i])
			}
		}
		again := a.must(t, "train.steps=13")
		lacks(t, again, "data has changed")
		lacks(t, again, "starts again")
	}
}

func TestABrokenFileLosesNoWork(t *testing.T) {
	unbroken := selfSplit(t, "data.cache_mb=0", "train.steps=12")
	unbroken.must(t)
	samples := listed(unbroken.Out)
	for name, c := range map[string]struct {
		sample int
		spoil  func(path string) error
	}{
		"deleted":      {0, os.Remove},
		"half written": {9, func(path string) error { return os.Truncate(path, 60) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := selfSplit(t, "data.cache_mb=0", "train.steps=12")
			path := filepath.Join(a.Source, "labels", samples[c.sample].ID+".png")
			whole := Must(os.ReadFile(path))
			_, err := a.during(3, func() { Check(c.spoil(path)) }).try(t)
			if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "has changed during the run") || steps(a.Out)[0] < 3 {
				t.Fatal(err, steps(a.Out))
			}
			Check(os.WriteFile(path, whole, 0o666))
			a.must(t)
			SameRun(t, a.Out, unbroken.Out)
		})
	}
}

func TestSwappingNamesDuringARunStopsIt(t *testing.T) {
	a := selfSplit(t, "data.cache_mb=0", "train.steps=12")
	var before inventory.List
	_, err := a.during(3, func() {
		before = listed(a.Out)
		renameAll(a.Source, func(i int) string { return fmt.Sprint("s", (i+1)%10) })
	}).try(t)
	// A prefetching reader may come in the middle of the renaming, and find its file missing instead.
	if err == nil || !regexp.MustCompile(`has (been replaced|changed) during the run`).MatchString(err.Error()) {
		t.Fatal(err)
	}
	a.must(t)
	if got, want := inputsOf(listed(a.Out).Validation()), inputsOf(before.Validation()); !slices.Equal(got, want) {
		t.Errorf("held out %v, and now %v", want, got)
	}
}

func TestEvaluatingARunOnItsOwnSamples(t *testing.T) {
	a := selfSplit(t)
	a.must(t)
	rows := Rows(a.Out)
	want := rows[len(rows)-1]["dice"]
	moved := filepath.Join(t.TempDir(), "moved")
	Check(os.Rename(a.Source, moved))
	renameAll(moved, func(i int) string { return fmt.Sprint("s", (i+1)%10) })
	o := inference.Options{Model: a.Out + "@last"}
	if _, err := inference.Evaluate(t.Context(), o); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "set data.root") {
		t.Error(err)
	}
	o.Overrides = []string{"data.root=" + moved}
	if got := Must(inference.Evaluate(t.Context(), o)); got.Samples != 2 || got.Metrics["dice"] != want {
		t.Errorf("%d samples have a Dice of %v, and validation had %v", got.Samples, got.Metrics["dice"], want)
	}
}
