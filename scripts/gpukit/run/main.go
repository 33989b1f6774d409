// Run is the GPU kit's own program. From the root of a checkout, it runs some stages, and leaves logs and a table in $OUT.
//
//	DIR/run tests|learn|bench|threads...
//
// DEVICE is cuda by default, or cpu. ONLY is a regular expression for the names of the jobs to run. LIMIT is the time for
// all of them, 9m by default. The key=value settings in SETTINGS go to the trainings, and the flags in BENCH to bench.py.
package main

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

type kit struct {
	checkout, programs, out, device string
	tests                           []string // packages
	only                            *regexp.Regexp

	sync.Mutex
	table  io.Writer
	failed bool
}

// A job is one command. Its result in the table is the lines of its output that match.
type job struct {
	name, folder string
	command      []string
	result       *regexp.Regexp
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(names []string) (err error) {
	k := &kit{out: cmp.Or(os.Getenv("OUT"), "gpukit-results"), device: cmp.Or(os.Getenv("DEVICE"), "cuda")}
	limit, badLimit := time.ParseDuration(cmp.Or(os.Getenv("LIMIT"), "9m"))
	k.only, err = regexp.Compile(os.Getenv("ONLY"))
	_, notCheckout := os.Stat("reference/bench.py")
	unknown := len(names) == 0
	for _, name := range names {
		unknown = unknown || stages[name] == nil
	}
	if unknown || notCheckout != nil {
		return errors.New("usage, from the root of the checkout: run tests|learn|bench|threads")
	}
	if err := cmp.Or(err, badLimit, os.MkdirAll(k.out, 0o777)); err != nil {
		return err
	}
	k.programs, err = os.MkdirTemp("", "gpukit")
	defer os.RemoveAll(k.programs)
	if err := cmp.Or(err, k.unpack()); err != nil {
		return err
	}
	table, err := os.OpenFile(filepath.Join(k.out, "table.md"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	if err != nil {
		return err
	}
	defer table.Close()
	k.table = io.MultiWriter(os.Stdout, table)

	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, name := range names {
		if err := k.runStage(ctx, name); err != nil {
			return err
		}
	}
	if k.failed {
		return errors.New("some jobs failed: the logs are in " + k.out)
	}
	return nil
}

func (k *kit) unpack() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	k.checkout, err = os.Getwd()
	if err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(filepath.Dir(self), "programs.tar.zst"))
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := zstd.NewReader(file)
	if err != nil {
		return err
	}
	defer plain.Close()
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case header.Typeflag != tar.TypeReg:
			continue
		}
		if folder, isTest := strings.CutSuffix(header.Name, ".test"); isTest {
			k.tests = append(k.tests, folder)
		}
		content, err := io.ReadAll(archive)
		path := filepath.Join(k.programs, header.Name)
		if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, content, 0o777)); err != nil {
			return err
		}
	}
}

func (k *kit) runStage(ctx context.Context, name string) error {
	logs, err := os.Create(filepath.Join(k.out, name+".log"))
	if err != nil {
		return err
	}
	defer logs.Close()
	fmt.Fprintf(k.table, "\n| %s on %s | Outcome | Seconds | Result |\n|---|---|---|---|\n", name, k.device)
	jobs, atOnce := stages[name](k)
	var group sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for _, j := range jobs {
		if k.only.MatchString(j.name) {
			turns <- struct{}{}
			group.Go(func() {
				k.runJob(ctx, j, logs)
				<-turns
			})
		}
	}
	group.Wait()
	return nil
}

func (k *kit) runJob(ctx context.Context, j job, logs io.Writer) {
	command := exec.CommandContext(ctx, j.command[0], j.command[1:]...)
	command.Dir, command.WaitDelay = j.folder, 3*time.Second
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.Env = append(os.Environ(), "CI=true", "STIPPLE_TEST_DEVICE="+k.device,
		"STIPPLE_TEST_REPOSITORY="+k.checkout, "STIPPLE_TEST_BINARY="+k.stipple(), "PYTHONDONTWRITEBYTECODE=1")
	began := time.Now()
	output, err := command.CombinedOutput()
	if skipped.Match(output) {
		err = cmp.Or(err, errors.New("a test was skipped"))
	}
	outcome := "passed"
	if err != nil {
		outcome = fmt.Sprint("FAILED: ", cmp.Or(context.Cause(ctx), err))
	}
	results := j.result.FindAllString(string(output), 80)

	k.Lock()
	defer k.Unlock()
	k.failed = k.failed || err != nil
	fmt.Fprintf(logs, "==== %s: %s\n%s\n", j.name, strings.Join(j.command, " "), output)
	fmt.Fprintf(k.table, "| %s | %s | %.0f | %s |\n", j.name, outcome, time.Since(began).Seconds(), strings.Join(results, " |\n| | | | "))
}
