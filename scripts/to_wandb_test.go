package scripts

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/task"
)

type callback func(task.Event) error

func (c callback) Notify(e task.Event) error { return c(e) }

// The real client runs offline, where it only writes to its folder.
func TestWeightsAndBiasesFollowsARunThatResumes(t *testing.T) {
	python, dir := PythonWith(t, "wandb"), t.TempDir()
	for name, value := range map[string]string{"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true", "X_DISABLE_STATS": "true", "X_DISABLE_META": "true"} {
		t.Setenv("WANDB_"+name, value)
	}
	for _, name := range []string{"DIR", "CONFIG_DIR", "CACHE_DIR", "DATA_DIR"} {
		t.Setenv("WANDB_"+name, dir)
	}
	out := filepath.Join(dir, "run")
	options := training.Options{Source: Eventful(dir), Out: out, Overrides: []string{"train.steps=12", "validate.patience=0", "checkpoint.every=4", "checkpoint.keep=9"}}
	train := func(ctx context.Context, each func(step int)) error {
		options.Callbacks = []task.Callback{callback(func(e task.Event) error {
			if e.Moment == task.Updated {
				each(e.Step)
			}
			return nil
		})}
		_, err := training.Train(ctx, options)
		return err
	}

	// The first attempt gets to step 7, and is made to look as if it was killed there.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := train(ctx, func(step int) {
		if step == 7 {
			cancel()
		}
	}); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	Check(os.Remove(Must(runfolder.List(out))[0].Path))
	status := history.Folder(out).Status()
	status.State = history.Running
	Check(history.Folder(out).SetStatus(status))

	script := exec.CommandContext(t.Context(), python, "-B", "to_wandb.py", out, "--follow")
	script.Stderr = t.Output()
	lines := bufio.NewScanner(Must(script.StdoutPipe()))
	await := func(line string) {
		for lines.Text() != line {
			if !lines.Scan() {
				t.Fatalf("the script ended before it said %q", line)
			}
		}
	}
	Check(script.Start())
	await("copied up to step 6")
	Check(train(t.Context(), func(step int) {
		if step == 9 {
			await("copied up to step 8")
		}
	}))
	await("copied up to step 12")
	Check(script.Wait())

	var got struct {
		ID       string
		Config   struct{ Optim struct{ LR float64 } }
		Rows     []map[string]any
		Pictures int
	}
	Check(json.Unmarshal(Python(t, "wandb", "oracles.read_wandb", dir), &got))
	if got.ID != status.ID || got.Config.Optim.LR != 0.03 || got.Pictures != 16 {
		t.Errorf("the run %s became %s, with the config %v and %d pictures", status.ID, got.ID, got.Config, got.Pictures)
	}
	var logged, copied [][3]any
	for _, row := range Rows(out) {
		logged = append(logged, [3]any{row["split"], row["step"], float32(row["loss"].(float64))})
	}
	for _, row := range got.Rows {
		for _, split := range []string{"train", "val"} {
			if loss, ok := row[split+"/loss"].(float64); ok {
				copied = append(copied, [3]any{split, row["global_step"], float32(loss)})
			}
		}
	}
	if diff := cmp.Diff(logged, copied); diff != "" {
		t.Error(diff)
	}
}
