package training

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestDamagedMetricsKeepWhatIsLeft(t *testing.T) {
	unbroken := selfSplit(t)
	unbroken.must(t)
	// At step 5 the file has 4 rows: training and validation, at steps 2 and 4.
	for name, c := range map[string]struct {
		damage func(lines []string) []string
		lost   []int
	}{
		"deleted":         {func([]string) []string { return nil }, []int{0, 4}},
		"cut short":       {func(l []string) []string { return append(l[:2], l[2][:30]) }, []int{2, 4}},
		"garbage":         {func(l []string) []string { return slices.Insert(l, 1, "\x00{\xff\n", "}{\n") }, []int{0, 0}},
		"no line break":   {func(l []string) []string { l[1] = l[1][:40]; return l }, []int{1, 2}},
		"a row, and more": {func(l []string) []string { return append(l[1:], `{"step":6,"split":"val"}`+"\n") }, []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			a := unbroken.elsewhere(t)
			a.until(5).must(t)
			path := filepath.Join(a.Out, runfolder.Metrics)
			damaged := c.damage(slices.Collect(strings.Lines(string(Must(os.ReadFile(path))))))
			Check(os.Remove(path))
			if damaged != nil {
				Check(os.WriteFile(path, []byte(strings.Join(damaged, "")), 0o666))
			}
			contains(t, a.must(t), "metrics.jsonl is damaged")
			if diff := cmp.Diff(slices.Delete(Rows(unbroken.Out), c.lost[0], c.lost[1]), Rows(a.Out)); diff != "" {
				t.Error(diff)
			}
			if kept, _ := os.ReadFile(filepath.Join(a.Out, "metrics-previous.jsonl")); string(kept) != strings.Join(damaged, "") {
				t.Errorf("the backup has %q", kept)
			}
			lacks(t, a.must(t), "damaged")
		})
	}
}

func TestLostRecordsAreWrittenAgain(t *testing.T) {
	for _, stopAt := range []int{3, 0} {
		a := selfSplit(t)
		a.until(stopAt).must(t)
		a.Source, a.Overrides = a.Out, nil
		path := func(name string) string { return filepath.Join(a.Out, name) }
		config, data := Must(os.ReadFile(path(runfolder.Config))), Must(os.ReadFile(path(runfolder.Data)))
		Check(os.Truncate(path(runfolder.Config), int64(bytes.Index(config, []byte("train:")))))
		if _, err := a.try(t); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "config.yaml is cut short") {
			t.Error(err)
		}
		Check(errors.Join(os.Remove(path(runfolder.Config)), os.Truncate(path(runfolder.Data), 100), os.Truncate(path(runfolder.Status), 9)))
		damage := func() string { return strings.Join(Must(history.Find([]string{a.Out})).Runs[0].Damage(), "\n") }
		contains(t, damage(), "run.json is missing or damaged", "config.yaml is missing")
		contains(t, a.must(t), "config.yaml is missing", "data.csv is missing, damaged", "run.json is missing or damaged")
		if !bytes.Equal(config, Must(os.ReadFile(path(runfolder.Config)))) || len(data) != len(Must(os.ReadFile(path(runfolder.Data)))) || damage() != "" {
			t.Errorf("the records are not whole again: %s", damage())
		}
		Check(os.Truncate(path(runfolder.Metrics), 10))
		contains(t, damage(), "metrics.jsonl has no row for val at the best step")
	}
}

func TestAnUnfinishedRunThatIsCutShort(t *testing.T) {
	for _, setting := range []string{"train.steps=2", "train.epochs=1", "train.max_time=1ns"} {
		for _, stopAt := range []int{3, 4} { // before any validation, and at one
			a := selfSplit(t, "validate.every=4")
			a.until(stopAt).must(t)
			said := a.must(t, setting)
			contains(t, said, "the run was unfinished at step")
			lacks(t, said, "already ended")
			lacks(t, said, "too late")
			Must(os.Stat(filepath.Join(a.Out, runfolder.Model)))
			if s := history.Folder(a.Out).Status(); s.State != history.Finished || s.Best.Step != stopAt {
				t.Errorf("%s at %d: %+v", setting, stopAt, s)
			}
			contains(t, attempt{Options: Options{Source: a.Out}}.must(t), "had already ended")
		}
	}
}
