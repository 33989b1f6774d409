// Gpukit builds all that a machine with a GPU, but no Go and no network, needs to test and time Stipple. See docs/contributing.md.
//
//	go run ./scripts/gpukit DIR [PACKAGE...]
//
// Naming packages leaves out the tests of the others.
package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/klauspost/compress/zstd"
)

// usesTheDevice matches the tests that run the torch engine on STIPPLE_TEST_DEVICE.
var usesTheDevice = regexp.MustCompile(`parity\.(Check|OnEachEngine)\(|\bDevice\(\)`)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage, from the root of the checkout: go run ./scripts/gpukit DIR [PACKAGE...]")
	}
	if err := build(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func build(kit string, packages []string) error {
	programs, err := os.MkdirTemp("", "gpukit")
	if err != nil {
		return err
	}
	defer os.RemoveAll(programs)
	if len(packages) == 0 {
		packages, err = packagesToTest()
	}
	if err != nil {
		return err
	}
	const stripped = "-ldflags=-s -w"
	commands := [][]string{
		{"build", stripped, "-o", filepath.Join(kit, "run"), "./scripts/gpukit/run"},
		{"build", stripped, "-o", filepath.Join(programs, "stipple"), "./cmd/stipple"},
	}
	for _, folder := range packages {
		commands = append(commands, []string{"test", "-c", "-vet=off", stripped, "-o", filepath.Join(programs, folder+".test"), "./" + folder})
	}
	for _, args := range commands {
		command := exec.Command("go", args...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		if err := command.Run(); err != nil {
			return fmt.Errorf("go %v: %w", args, err)
		}
	}
	return pack(programs, filepath.Join(kit, "programs.tar.zst"))
}

func packagesToTest() (packages []string, err error) {
	err = filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if isTest, _ := filepath.Match("*_test.go", filepath.Base(path)); err != nil || !isTest {
			return err
		}
		source, err := os.ReadFile(path)
		if usesTheDevice.Match(source) && !slices.Contains(packages, filepath.Dir(path)) {
			packages = append(packages, filepath.Dir(path))
		}
		return err
	})
	return packages, err
}

// pack uses a window that spans whole programs, since they have much in common.
func pack(folder, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	compressed, err := zstd.NewWriter(file, zstd.WithWindowSize(128<<20), zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return err
	}
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), compressed.Close(), file.Close())
}
