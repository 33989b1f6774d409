//go:build unix

package cli

import (
	"bufio"
	"io"
	"math/rand/v2"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// start returns once the run is about to begin, with what it says from then on.
func start(t *testing.T, args ...string) (*exec.Cmd, io.Reader) {
	command := exec.CommandContext(t.Context(), binary(), append([]string{"train"}, args...)...)
	said := bufio.NewReader(Must(command.StderrPipe()))
	Check(command.Start())
	for line, err := "", error(nil); !strings.Contains(line, "engine:") && err == nil; {
		line, err = said.ReadString('\n')
	}
	return command, said
}

func finish(command *exec.Cmd, said io.Reader) (code int, text string) {
	text = string(Must(io.ReadAll(said)))
	_ = command.Wait()
	return command.ProcessState.ExitCode(), text
}

func TestKillsAtRandomMomentsChangeNothing(t *testing.T) {
	dir := t.TempDir()
	args := []string{Eventful(dir), "train.steps=60", "validate.patience=0", "checkpoint.every=1", "--out"}
	unbroken, broken := filepath.Join(dir, "unbroken"), filepath.Join(dir, "broken")
	binary()
	began := time.Now()
	if code, said := finish(start(t, append(args, unbroken)...)); code != 0 {
		t.Fatal(said)
	}

	// The delays follow this machine's pace, and grow so that the run always ends.
	r, longest := rand.New(rand.NewPCG(1, 1)), time.Since(began)/15
	for kills := 0; ; kills++ {
		command, said := start(t, append(args, broken)...)
		timer := time.AfterFunc(time.Duration(r.Float64()*float64(longest)), func() { _ = command.Process.Kill() })
		code, text := finish(command, said)
		timer.Stop()
		if code == 0 {
			t.Logf("finished after %d kills", kills)
			break
		}
		if code != -1 || strings.Contains(text, "damaged") {
			t.Fatalf("exit code %d: %s", code, text)
		}
		longest += longest / 50
	}
	SameRun(t, broken, unbroken)
}

func TestSignalsSaveAndExit(t *testing.T) {
	dir := t.TempDir()
	args := []string{Eventful(dir), "train.steps=1e8", "validate={every: 1e8}", "checkpoint.every=0", "--out", filepath.Join(dir, "run")}
	resumed := ""
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if ignored(signal) {
			continue
		}
		command, said := start(t, args...)
		lines, seen := bufio.NewReader(said), ""
		for !strings.Contains(seen, "train:") {
			seen += Must(lines.ReadString('\n'))
		}
		Check(command.Process.Signal(signal))
		Check(command.Process.Signal(signal)) // as launchers do
		code, text := finish(command, lines)
		_, step, saved := strings.Cut(text, "saved step ")
		if code != 128+int(signal) || !saved || !strings.Contains(seen, resumed) {
			t.Fatalf("%v gave exit code %d: %s%s", signal, code, seen, text)
		}
		resumed = "resuming from step " + strings.Split(step, ":")[0] + "\n"
	}
}

func ignored(s syscall.Signal) bool { return s == syscall.SIGHUP && signal.Ignored(s) }
