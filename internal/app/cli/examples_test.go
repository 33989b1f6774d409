package cli

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/training"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// writeExampleFiles makes what the manual's examples suppose that the reader has.
func writeExampleFiles(t *testing.T, dir string) {
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"my-data", "test-data", "new-data", "my-scribbles", "export"} {
		Squares(at(name), 6)
	}
	for _, path := range Must(filepath.Glob(at("*-data/labels/*"))) { // net.pt2 has two classes
		labels := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(path))))).(*image.Gray)
		labels.Pix = bytes.ReplaceAll(labels.Pix, []byte{2}, []byte{1})
		Check(imageio.WritePNG(path, labels))
	}
	for to, from := range map[string]string{
		"my-images": "test-data/images", "new-images": "test-data/images", "more-photos": "test-data/images", "another-tools-results": "test-data/labels",
	} {
		Check(os.CopyFS(at(to), os.DirFS(at(from))))
	}
	for _, name := range []string{"photo.jpg", "left.png", "right.png", "frame1.png", "frame2.png"} {
		Write(at(name), string(Must(os.ReadFile(at("my-data/images/s0.png")))))
	}
	Check(os.RemoveAll(at("export/labels")))
	for i := range 6 {
		Write(at(fmt.Sprintf("export/images/s%d.json", i)),
			fmt.Sprintf(`{"imagePath": "s%d.png", "shapes": [{"label": "cell", "shape_type": "polygon", "points": [[2, 2], [%d, 3], [9, 12], [3, 10]]}]}`, i, 8+i))
	}
	Check(os.CopyFS(at("examples"), os.DirFS(Repository("examples"))))
	Write(at("net.pt2"), string(Must(os.ReadFile(Repository("internal/nets/imported/testdata/unet.pt2")))))
	Scans(at("organs"), RAS, 3)
	Check(os.CopyFS(at("scans"), os.DirFS(at("organs/images"))))
	for run, settings := range map[string]string{"first": "my-data", "second": "my-data seed=1", "liver": "organs data.classes=background,liver,tumour"} {
		words := strings.Fields(settings + " train.steps=2")
		Must(training.Train(t.Context(), training.Options{Source: at(words[0]), Overrides: words[1:], Out: at("runs/" + run), Messages: io.Discard}))
	}
}

// TestTheManualsExamplesRun also finds each line of the output that a page shows, apart from its numbers.
func TestTheManualsExamplesRun(t *testing.T) {
	Needs(t, "bash")
	files, brief := t.TempDir(), filepath.Join(t.TempDir(), "stipple")
	writeExampleFiles(t, files)
	Write(brief, `#!/usr/bin/env bash
case $1 in train | demo) set -- "$@" train.steps=2 ;; esac
HF_HUB_OFFLINE=1 exec "`+binary()+`" "$@"`)
	Check(os.Chmod(brief, 0o755))
	outline := func(text string) []string {
		return strings.Split(regexp.MustCompile(` train.steps=2| *\b\d[\d.]*`).ReplaceAllString(text, ""), "\n")
	}
	for _, page := range pages() {
		commands := strings.Join(CodeBlocks(page, "sh"), "")
		if commands == "" || page == "docs/counting-cells.md" || page == "docs/cross-validation.md" { // which have tests of their own
			continue
		}
		t.Run(page, func(t *testing.T) {
			dir := t.TempDir()
			Check(os.CopyFS(dir, os.DirFS(files)))
			if strings.Contains(commands, "--out runs/first") {
				Check(os.RemoveAll(filepath.Join(dir, "runs")))
			}
			printed := outline(strings.Join(RunGuide(t, page, dir, brief), ""))
			for _, line := range outline(strings.Join(CodeBlocks(page, "text"), "")) {
				if !slices.Contains(printed, line) {
					t.Errorf("no command printed %q", line)
				}
			}
		})
	}
}
