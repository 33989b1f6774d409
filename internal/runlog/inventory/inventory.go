// Package inventory is a run's data.csv: its samples by name, split and checksum, never by path, so that data can move.
package inventory

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/runlog/writers"
)

// digestPrefix stops a spreadsheet from reading a digest as a number.
const digestPrefix = "sha256:"

// Digest is a checksum of the names and contents of a set.
func Digest(set dataset.Set) string {
	hash := sha256.New()
	for _, e := range set.Entries {
		fmt.Fprintf(hash, "%q %s\n", e.ID, e.Digest)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Digests has that of each set, by name.
func Digests(sets *dataset.Sets) map[string]string {
	all := map[string]string{}
	for _, set := range sets.All() {
		all[set.Name] = Digest(set)
	}
	return all
}

func table(sets *dataset.Sets) [][]string {
	rows := [][]string{{"split", "sample", "digest"}}
	for _, set := range sets.All() {
		for _, e := range set.Entries {
			rows = append(rows, []string{set.Name, writers.Text(e.ID), digestPrefix + e.Digest})
		}
	}
	return rows
}

// Write replaces the file.
func Write(path string, sets *dataset.Sets) error {
	return atomicfile.Publish(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(table(sets)) })
}

// read only serves messages, so it gives nothing for a file that it cannot use.
func read(path string) [][]string {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil || len(rows) == 0 || len(rows[0]) != 3 {
		return nil
	}
	return rows
}

// TrainedOn counts the entries that an inventory lists as training samples.
func TrainedOn(path string, entries []*dataset.Entry) (count int) {
	training := map[string]bool{}
	for _, row := range read(path) {
		if row[0] == "train" {
			training[row[2]] = true
		}
	}
	for _, e := range entries {
		if training[digestPrefix+e.Digest] {
			count++
		}
	}
	return count
}

// Changes names what differs from an inventory.
func Changes(path string, sets *dataset.Sets) (changes []string) {
	rows := read(path)
	if rows == nil {
		return nil
	}
	removed := map[string]string{}
	for _, row := range rows {
		removed[row[0]+"/"+row[1]] = row[2]
	}
	var added, changed []string
	for _, row := range table(sets) {
		name := row[0] + "/" + row[1]
		if before, known := removed[name]; !known {
			added = append(added, name)
		} else if before != row[2] {
			changed = append(changed, name)
		}
		delete(removed, name)
	}
	tell := func(what string, names []string) {
		if len(names) > 0 {
			changes = append(changes, what+" "+fault.List(names))
		}
	}
	tell("changed", changed)
	tell("added", added)
	tell("removed", slices.Sorted(maps.Keys(removed)))
	return changes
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
