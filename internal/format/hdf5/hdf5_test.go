package hdf5_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/format/hdf5"
	"github.com/stipple-ml/stipple/internal/ir"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// An example is a file from reference/oracles/write_hdf5.py, and what h5py reads from it.
type example struct {
	File, Error, Name, Type, Digest string
	Shape                           []int
	content                         []byte
}

func examples(folder string) (list []example) {
	archive := Must(zip.OpenReader(filepath.Join(folder, "files.zip")))
	defer archive.Close()
	Check(json.Unmarshal(Must(fs.ReadFile(archive, "cases.json")), &list))
	for i := range list {
		list[i].content = Must(fs.ReadFile(archive, list[i].File))
	}
	return list
}

func read(content []byte) (*hdf5.Dataset, []byte, error) {
	d, err := hdf5.Open(content)
	if err != nil {
		return nil, nil, err
	}
	values, err := d.Read()
	return d, values, err
}

func compare(t *testing.T, folder string) {
	for _, e := range examples(folder) {
		d, values, err := read(e.content)
		if err != nil || e.Error != "" {
			if err == nil || e.Error == "" || !strings.Contains(err.Error(), e.Error) {
				t.Errorf("%s: error %v, want %q", e.File, err, e.Error)
			}
			continue
		}
		kind := fmt.Sprintf("%c%c%d", map[binary.ByteOrder]rune{binary.LittleEndian: '<', binary.BigEndian: '>'}[d.Order], d.Kind, d.Bytes)
		if d.Name != e.Name || kind != e.Type || !slices.Equal(d.Shape, e.Shape) {
			t.Errorf("%s: %s is %v of %s, want %s, %v of %s", e.File, d.Name, d.Shape, kind, e.Name, e.Shape, e.Type)
		} else if fmt.Sprintf("%x", sha256.Sum256(values)) != e.Digest {
			t.Errorf("%s: the values differ", e.File)
		}
	}
}

func TestEachFeatureIsReadOrRefused(t *testing.T) { compare(t, "testdata") }

func TestRandomFilesReadAsH5pyReadsThem(t *testing.T) {
	folder := t.TempDir()
	Python(t, "h5py", "oracles.write_hdf5", folder, "400")
	compare(t, folder)
}

func TestDamageIsReported(t *testing.T) {
	for _, e := range examples("testdata") {
		for size := 0; size < len(e.content); size += 1 + size/20 {
			if _, _, err := read(e.content[:size]); err == nil {
				t.Errorf("%s was read from %d of its %d bytes", e.File, size, len(e.content))
			}
		}
		// The first row of a chunk, which has a checksum and no compression.
		if row := bytes.Index(e.content, []byte{0xec, 0xed, 0xee}); strings.HasSuffix(e.File, "odd-checksum") {
			e.content[row]++
			if _, _, err := read(e.content); err == nil || !strings.Contains(err.Error(), "chunk at [0 0] is damaged: its checksum") {
				t.Errorf("%s: %v", e.File, err)
			}
		}
	}
}

// survive requires that whatever is read has all its values.
func survive(t *testing.T, content []byte) {
	d, err := hdf5.Open(content)
	if err != nil || ir.Size(d.Shape) > 1<<16 {
		return
	}
	if values, err := d.Read(); err == nil && len(values) != ir.Size(d.Shape)*d.Bytes {
		t.Errorf("%d bytes in shape %v", len(values), d.Shape)
	}
}

// Most of a file is padding, so changes are aimed at the bytes in use and their neighbours.
func TestChangedBytesNeverPanic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, e := range examples("testdata") {
		var used []int
		for i, b := range e.content[:min(len(e.content), 4096)] {
			if b != 0 {
				used = append(used, i)
			}
		}
		for range 300 {
			content := slices.Clone(e.content)
			for range 1 + r.IntN(3) {
				at := min(used[r.IntN(len(used))]+r.IntN(3), len(content))
				copy(content[at:], [][]byte{{0}, {1}, {byte(r.Uint32())}, bytes.Repeat([]byte{0xff}, 8)}[r.IntN(4)])
			}
			survive(t, content)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, e := range examples("testdata") {
		f.Add(e.content)
	}
	f.Fuzz(survive)
}
