package run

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

// A run knows its data by name and content, never by path, so data can move.

// digestPrefix stops a spreadsheet from reading a digest as a number.
const digestPrefix = "sha256:"

func digest(set dataset.Set) string {
	hash := sha256.New()
	for _, e := range set.Entries {
		fmt.Fprintf(hash, "%q %s\n", e.ID, e.Digest)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func digests(sets *dataset.Sets) map[string]string {
	all := map[string]string{}
	for _, set := range sets.All() {
		all[set.Name] = digest(set)
	}
	return all
}

func inventory(sets *dataset.Sets) [][]string {
	rows := [][]string{{"split", "sample", "digest"}}
	for _, set := range sets.All() {
		for _, e := range set.Entries {
			rows = append(rows, []string{set.Name, writers.Text(e.ID), digestPrefix + e.Digest})
		}
	}
	return rows
}

func writeInventory(path string, sets *dataset.Sets) error {
	return atomicfile.Publish(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(inventory(sets)) })
}

// readInventory only serves messages, so it gives nothing for a file that it cannot use.
func readInventory(path string) [][]string {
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

// trainedOn counts the entries that an inventory lists as training samples.
func trainedOn(path string, entries []*dataset.Entry) (count int) {
	training := map[string]bool{}
	for _, row := range readInventory(path) {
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

// changedSamples names what differs from an inventory.
func changedSamples(path string, sets *dataset.Sets) (changes []string) {
	rows := readInventory(path)
	if rows == nil {
		return nil
	}
	removed := map[string]string{}
	for _, row := range rows {
		removed[row[0]+"/"+row[1]] = row[2]
	}
	var added, changed []string
	for _, row := range inventory(sets) {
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

// leaked names the validation samples whose files are also training files.
func leaked(sets *dataset.Sets) (names []string) {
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
