// Package compat_test guards the promises of docs/contributing.md. Its testdata is what releases did: their Go API,
// lists of their commands, keys and files, and runs that they left unfinished. Additions pass.
package compat_test

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stipple-ml/stipple"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

var (
	record = flag.Bool("record", false, "once a test has passed, renew its part of testdata")
	binary = flag.String("stipple", "", "the absolute path of a stipple command to test, in place of this checkout's")
	source = flag.String("source", Repository(""), "the checkout whose Go API and config schema are tested")
)

const asCommand = "STIPPLE_TEST_AS_COMMAND"

// TestMain lets the test binary stand in for the command, which saves building one.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		stipple.Main()
	}
	m.Run()
}

// command prepares a stipple command line, to be run in a folder.
func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	path := *binary
	if path == "" {
		path = Must(os.Executable())
	}
	c := exec.CommandContext(t.Context(), path, args...)
	c.Dir = dir
	c.Env = append(c.Environ(), asCommand+"=1")
	return c
}

// run expects a command to succeed.
func run(t *testing.T, dir string, args ...string) (stdout []byte, stderr string) {
	t.Helper()
	c, messages := command(t, dir, args...), new(bytes.Buffer)
	c.Stderr = messages
	stdout, err := c.Output()
	if err != nil {
		t.Fatalf("stipple %q: %v\n%s", args, err, messages)
	}
	return stdout, messages.String()
}

func read(path ...string) []byte { return Must(os.ReadFile(filepath.Join(path...))) }

// files lists what is under a folder, with slashes.
func files(dir string) (names []string) {
	Check(filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, filepath.ToSlash(Must(filepath.Rel(dir, path))))
		}
		return err
	}))
	return names
}
