// Package inventory is a run's data.csv: its samples by name, split and checksum, never by path, so that data can move.
package inventory

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
)

// Train is the split of the training samples.
const Train = "train"

// A Sample is a row of the file. An older run has no Inputs.
type Sample struct {
	Split  string `json:"-"`
	ID     string `json:"sample"`
	Digest string `json:"digest"`
	Inputs string `json:"inputs"` // the digest without the targets
}

// A List has samples in the order in which a run takes them.
type List []Sample

// Describe lists some surveyed entries.
func Describe(split string, entries []*dataset.Entry) (l List) {
	for _, e := range entries {
		l = append(l, Sample{split, e.ID, e.Digest, e.InputDigest})
	}
	return l
}

// Of lists every set.
func Of(sets *dataset.Sets) (l List) {
	for _, set := range sets.All() {
		l = append(l, Describe(set.Name, set.Entries)...)
	}
	return l
}

// In keeps one split.
func (l List) In(split string) List {
	return slices.DeleteFunc(slices.Clone(l), func(s Sample) bool { return s.Split != split })
}

// Validation keeps all splits but [Train].
func (l List) Validation() List {
	return slices.DeleteFunc(slices.Clone(l), func(s Sample) bool { return s.Split == Train })
}

// Digest is a checksum of the names and contents.
func (l List) Digest() string {
	hash := sha256.New()
	for _, s := range l {
		fmt.Fprintf(hash, "%q %s\n", s.ID, s.Digest)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Digest is that of a set's list.
func Digest(set dataset.Set) string { return Describe(set.Name, set.Entries).Digest() }

// Digests has that of each set, by name.
func Digests(sets *dataset.Sets) map[string]string {
	all := map[string]string{}
	for _, set := range sets.All() {
		all[set.Name] = Digest(set)
	}
	return all
}

// Has reports whether the sets of some [Digests] are all there, unchanged.
func (l List) Has(digests map[string]string) bool {
	for split, digest := range digests {
		if l.In(split).Digest() != digest {
			return false
		}
	}
	return true
}

// digestPrefix stops a spreadsheet from reading a digest as a number.
const digestPrefix = "sha256:"

// Write replaces the file.
func Write(path string, sets *dataset.Sets) error {
	rows := [][]string{{"split", "sample", "digest", "input_digest"}}
	for _, s := range Of(sets) {
		rows = append(rows, []string{s.Split, writers.Text(s.ID), digestPrefix + s.Digest, digestPrefix + s.Inputs})
	}
	return atomicfile.Publish(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}

var digestPattern = regexp.MustCompile(`^` + digestPrefix + `([0-9a-f]{16})$`)

func parseDigest(cell string) string {
	if match := digestPattern.FindStringSubmatch(cell); match != nil {
		return match[1]
	}
	return ""
}

// Read gives the rows that can be read, and reports whether the file is there and has no others.
func Read(path string) (l List, whole bool) {
	text, _ := os.ReadFile(path) // a missing file has no rows
	rows := csv.NewReader(bytes.NewReader(text))
	rows.FieldsPerRecord = -1
	whole = len(text) > 0
	for {
		row, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF):
			return l, whole
		case err != nil || len(row) < 3:
			whole = false
		case parseDigest(row[2]) != "":
			s := Sample{Split: row[0], ID: row[1], Digest: parseDigest(row[2])}
			if len(row) > 3 {
				s.Inputs = parseDigest(row[3])
			}
			if plain := strings.TrimPrefix(s.ID, "'"); writers.Text(plain) == s.ID {
				s.ID = plain
			}
			l = append(l, s)
		case row[2] != "digest":
			whole = false
		}
	}
}

// OfModel reads the list of the run that a model's path lies in. It is empty if there is none.
func OfModel(path string) List {
	run := runfolder.Around(path)
	if run == "" {
		return nil
	}
	l, _ := Read(filepath.Join(run, runfolder.Data))
	return l
}

// Leaked names the validation samples whose files are also training files.
func Leaked(sets *dataset.Sets) (names []string) {
	training := map[string]bool{}
	for _, e := range sets.Train.Entries {
		training[e.Digest] = true
	}
	for _, set := range sets.Val {
		for _, e := range set.Entries {
			if e.Digest != "" && training[e.Digest] {
				names = append(names, set.Name+"/"+e.ID)
			}
		}
	}
	return names
}
