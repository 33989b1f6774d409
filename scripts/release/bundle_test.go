package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"testing"
	"time"

	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestArchivesHoldARunnableBinary(t *testing.T) {
	b := bundle{"top", time.Unix(1e9, 0).UTC(), map[string]string{"stipple": "main.go", "docs/page.md": "bundle.go"}}
	want := Must(os.ReadFile("main.go"))

	tarred := tar.NewReader(Must(gzip.NewReader(bytes.NewReader(Must(b.tarGz())))))
	page, binary := Must(tarred.Next()), Must(tarred.Next())
	if page.Mode != 0o644 || binary.Name != "top/stipple" || binary.Mode != 0o755 || !binary.ModTime.Equal(b.time) || !bytes.Equal(Must(io.ReadAll(tarred)), want) {
		t.Errorf("the tar has %+v and %+v", page, binary)
	}
	content := Must(b.zip())
	if zipped := Must(zip.NewReader(bytes.NewReader(content), int64(len(content)))); !bytes.Equal(Must(fs.ReadFile(zipped, "top/stipple")), want) {
		t.Error("the zip has another binary")
	}
}
