//go:build unix

package cli

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/engine/torch"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// mpirun prepares stipple on some ranks, each through a shell that first runs before
// with its rank in $RANK. The deadline only turns a hang into a failure.
func mpirun(t *testing.T, ranks int, before string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath("mpirun"); err != nil {
		Lacks(t, "put Open MPI's or MPICH's mpirun on PATH")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	script := `RANK=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; ` + before + "\n" + `exec "$@"`
	command := exec.CommandContext(ctx, "mpirun", slices.Concat([]string{"-np", strconv.Itoa(ranks), "sh", "-c", script, "sh", binary()}, args)...)
	command.Env = append(os.Environ(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_MCA_btl_vader_single_copy_mechanism=none", "OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
	command.WaitDelay = 5 * time.Second
	return command
}

func succeed(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func column(run, split, metric string) (values []float64) {
	for _, row := range Rows(run) {
		if row["split"] == split {
			values = append(values, row[metric].(float64))
		}
	}
	return values
}

func TestRanksGiveTheSameLosses(t *testing.T) {
	for _, engine := range []string{"native", "torch"} {
		t.Run(engine, func(t *testing.T) {
			device := "cpu"
			if _, err := torch.Load(""); engine == "torch" && err != nil {
				Lacks(t, "%v", err)
			} else if engine == "torch" {
				device = Device()
			}
			// 9 samples in batches of 4 end each epoch with one, so some ranks get none; so too in validation.
			dir := t.TempDir()
			Squares(filepath.Join(dir, "train"), 9)
			Squares(filepath.Join(dir, "val"), 2)
			train := func(ranks int, run string, settings ...string) string {
				run = filepath.Join(dir, run)
				said := succeed(t, mpirun(t, ranks, "", slices.Concat([]string{
					"train", dir, "engine=" + engine, "device=" + device, "threads=1", "model={widths: [8, 16], dropout: 0.1}", "optim={lr: 1e-4, schedule: constant}",
					"train={steps: 10, batch: 4, sync_bn: true}", "log.every=1", "validate={every: 0, before: true}", "--out", run,
				}, settings)...))
				if strings.Count(said, "finished") != 1 || strings.Count(said, "model.safetensors") != 1 {
					t.Errorf("just one rank should speak:\n%s", said)
				}
				return run
			}
			alone := train(1, "1")
			start := "train.fine_tune=" + alone + "@last"
			tuned := train(1, "tuned1", start, "train.steps=1")
			for _, ranks := range []int{2, 3} {
				run, worst := train(ranks, fmt.Sprint(ranks)), 0.0
				for _, metric := range []string{"loss", "loss_ce", "loss_dice"} {
					got, want := column(run, "train", metric), column(alone, "train", metric)
					for step := range 10 {
						golden.Close(t, fmt.Sprint(metric, " on ", ranks, " ranks"), got[step:step+1], want[step:step+1], 1e-4)
						worst = max(worst, got[step]/want[step]-1, 1-got[step]/want[step])
					}
				}
				t.Logf("%d ranks: largest relative difference %.1e", ranks, worst)
				if got := Rows(train(ranks, fmt.Sprint("tuned", ranks), start, "train.steps=1"))[0]; !maps.Equal(got, Rows(tuned)[0]) {
					t.Errorf("from one checkpoint, %d ranks validate as %v, and one as %v", ranks, got, Rows(tuned)[0])
				}
			}
		})
	}
}

// awaitLine reads until a line has some text.
func awaitLine(t *testing.T, lines *bufio.Reader, text string) (seen string) {
	for !strings.Contains(seen, text) {
		line, err := lines.ReadString('\n')
		seen += line
		if err != nil {
			t.Fatalf("%q never came:\n%s", text, seen)
		}
	}
	return seen
}

func TestARankThatFailsEndsTheJobAndTheRunResumes(t *testing.T) {
	dir := t.TempDir()
	run := filepath.Join(dir, "run")
	args := []string{"train", Eventful(dir), "engine=native", "train.steps=1e6", "validate.patience=0", "data.cache_mb=0", "--out", run}
	rank1 := func() int {
		return Must(strconv.Atoi(strings.TrimSpace(string(Must(os.ReadFile(filepath.Join(dir, "pid1")))))))
	}
	label := filepath.Join(dir, "data", "train", "labels", "s3.png")
	content := Must(os.ReadFile(label))

	for i, c := range []struct {
		name, setting string
		harm          func()
		says          string
		code          int // or 0 for any failure
	}{
		{"killed", "mpi_timeout=30m", func() { Check(syscall.Kill(rank1(), syscall.SIGKILL)) }, "", 0},
		{"terminated", "mpi_timeout=30m", func() { Check(syscall.Kill(rank1(), syscall.SIGTERM)) }, "rank 1: stopped by a signal", 143},
		{"a bad file", "mpi_timeout=30m", func() { Check(os.WriteFile(label, nil, 0o666)) }, "s3.png is not a PNG", 2},
		{"hung", "mpi_timeout=5s", func() { Check(syscall.Kill(rank1(), syscall.SIGSTOP)) }, "no answer from the other ranks", 0},
	} {
		command := mpirun(t, 2+i%2, fmt.Sprintf(`echo $$ > %q$RANK`, filepath.Join(dir, "pid")), append(args, c.setting)...)
		lines := bufio.NewReader(Must(command.StderrPipe()))
		Check(command.Start())
		seen := awaitLine(t, lines, "val:") + awaitLine(t, lines, "val:") + awaitLine(t, lines, "val:")
		c.harm()
		code, said := finish(command, lines)
		if code <= 0 || c.code != 0 && code != c.code || !strings.Contains(said, c.says) || i > 0 && !strings.Contains(seen, "resuming from step") {
			t.Fatalf("%s: exit code %d\n%s%s", c.name, code, seen, said)
		}
		Check(os.WriteFile(label, content, 0o666))
	}

	rows := Rows(run)
	last := int(rows[len(rows)-1]["step"].(float64)) + 6
	succeed(t, exec.CommandContext(t.Context(), binary(), append(args, fmt.Sprint("train.steps=", last))...))
	if steps := column(run, "train", "step"); steps[len(steps)-1] != float64(last) || !slices.IsSorted(steps) || len(slices.Compact(slices.Clone(steps))) != len(steps) {
		t.Errorf("the rows are at steps %v", steps)
	}
}

func TestMistakesUnderMPIAreSaidOnce(t *testing.T) {
	dir := t.TempDir()
	command := mpirun(t, 2, "", "train", Eventful(dir), "data.classes=2", "--out", filepath.Join(dir, "run"))
	out, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != 2 || strings.Count(string(out), "has the label 2") != 1 {
		t.Errorf("exit code %d\n%s", command.ProcessState.ExitCode(), out)
	}
}

func TestRanksPredictAndEvaluateAsOneProcessDoes(t *testing.T) {
	dir := t.TempDir()
	data, run := filepath.Join(dir, "data"), filepath.Join(dir, "run")
	Squares(data, 7)
	succeed(t, exec.CommandContext(t.Context(), binary(), "train", data, "model.widths=[4,8]", "train.steps=30", "optim.lr=0.03", "--out", run))
	Check(os.WriteFile(filepath.Join(data, "images", "s3.png"), nil, 0o666))
	for i, args := range [][]string{
		{"predict", run, data, "predict.coco=true"}, {"predict", "ready:nuclei", filepath.Join(data, "images")}, {"eval", run, data},
	} {
		var said, printed [2]strings.Builder
		folders := [2]string{filepath.Join(dir, fmt.Sprint("one", i)), filepath.Join(dir, fmt.Sprint("three", i))}
		for k, ranks := range []int{1, 3} {
			command := mpirun(t, ranks, "", append(args, "threads=1", "--out", folders[k])...)
			command.Stdout, command.Stderr = &printed[k], &said[k]
			_ = command.Run() // the exit code is checked
			if command.ProcessState.ExitCode() != 2 || strings.Count(said[k].String(), "s3.png") != 1 || !strings.Contains(said[k].String(), "samples done: 6") {
				t.Errorf("%v on %d ranks: exit code %d\n%s", args, ranks, command.ProcessState.ExitCode(), &said[k])
			}
		}
		SameFiles(t, folders[1], folders[0])
		if printed[0].String() != printed[1].String() {
			t.Errorf("%v printed\n%s\nand on three ranks\n%s", args, &printed[0], &printed[1])
		}
	}
}
