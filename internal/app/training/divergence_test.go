package training

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestDivergedWeightsEvictNothing(t *testing.T) {
	healthy := selfSplit(t, "checkpoint.keep=1", "data.val_fraction=0", "optim.schedule=constant", "train.steps=2")
	healthy.must(t)
	copied := func() attempt {
		a := healthy.elsewhere(t)
		Check(os.CopyFS(a.Out, os.DirFS(healthy.Out)))
		return a
	}
	model := func(a attempt) []byte { return Must(os.ReadFile(filepath.Join(a.Out, runfolder.Model))) }
	unbroken := copied()
	unbroken.must(t, "train.steps=6")
	for name, c := range map[string]struct {
		settings string
		stopAt   int
	}{
		"plain":              {},
		"on the last step":   {settings: "train.steps=3"},
		"saving every step":  {settings: "validate.every=1 checkpoint.every=1 checkpoint.keep=2"},
		"skipping":           {settings: "train.non_finite=skip"},
		"with an EMA":        {settings: "train.ema=0.9 validate.every=1"},
		"with a signal":      {stopAt: 3},
		"over several steps": {settings: "optim.lr=1e6 validate.every=1 train.steps=30"},
	} {
		t.Run(name, func(t *testing.T) {
			a := copied()
			said, err := a.until(c.stopAt).try(t, strings.Fields("train.steps=6 optim.lr=1e30 "+c.settings)...)
			if err == nil || !slices.Contains(steps(a.Out), 2) {
				t.Fatal(err, steps(a.Out), said)
			}
			contains(t, said+err.Error(), "a lower optim.lr resumes from step 2")
			if name != "over several steps" && !bytes.Equal(model(a), model(healthy)) {
				t.Error("the model has been replaced")
			}
			contains(t, a.must(t, "train.steps=6"), "resuming from step 2")
			SameRun(t, a.Out, unbroken.Out)
			if !slices.Equal(steps(a.Out), []int{6}) {
				t.Errorf("the checkpoints are %v", steps(a.Out))
			}
		})
	}
}
