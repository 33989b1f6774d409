package inference

import (
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// progressFolder is in the folder of results until the prediction ends.
const progressFolder = ".stipple-progress"

// progress keeps the outcome of each finished unit, so that an interrupted prediction can go on. A nil one keeps nothing.
type progress struct {
	out    string
	models string // tells their weights and settings from any others
}

// path is particular to the models and to the unit's files as they are now.
func (p *progress) path(u unit) string {
	hash := sha256.New()
	fmt.Fprint(hash, p.models)
	for _, e := range u {
		fmt.Fprintf(hash, "%q", e.ID)
		for _, file := range slices.Sorted(slices.Values(filesOf(e))) {
			size, changed := statOf(file)
			fmt.Fprintln(hash, size, changed.UnixNano())
		}
	}
	return filepath.Join(p.out, progressFolder, fmt.Sprintf("%.16x", hash.Sum(nil)))
}

func (p *progress) record(u unit, o *outcome) {
	if p != nil {
		_ = atomicfile.Publish(p.path(u), func(w io.Writer) error { return gob.NewEncoder(w).Encode(o) }) // without it, the unit is done again
	}
}

// earlier gives, by unit, the outcomes that an interrupted run has left, and whose results are still there.
func (p *progress) earlier(units []unit, logf func(string, ...any)) map[int]*outcome {
	outcomes, samples := map[int]*outcome{}, 0
	if p == nil {
		return outcomes
	}
	stems, listed := map[string]bool{}, map[string]bool{}
	missing := func(id string) bool {
		stem := filepath.Join(p.out, id)
		if dir := filepath.Dir(stem); !listed[dir] {
			listed[dir] = true
			files, _ := os.ReadDir(dir) // an absent folder has no results
			for _, file := range files {
				if !slices.Contains([]string{".csv", ".geojson"}, filepath.Ext(file.Name())) { // which only go with a result
					stems[filepath.Join(dir, imageio.Stem(file.Name()))] = true
				}
			}
		}
		return !stems[stem]
	}
	for i, u := range units {
		file, err := os.Open(p.path(u))
		if err != nil {
			continue
		}
		o := &outcome{}
		if gob.NewDecoder(file).Decode(o) == nil && len(o.Notes) == len(u) && (!missing(u[len(u)-1].ID) || !missing(u[0].FileID())) {
			outcomes[i], samples = o, samples+len(u)
		}
		file.Close()
	}
	if samples > 0 {
		logf("an interrupted run has done %d of the samples, which are skipped", samples)
	}
	return outcomes
}

func (p *progress) finish() {
	if p != nil {
		_ = os.RemoveAll(filepath.Join(p.out, progressFolder)) // what is left only saves work
	}
}

// begin drops the records of any other models, since their results are about to be replaced.
func (p *progress) begin() error {
	path := filepath.Join(p.out, progressFolder, "models")
	if text, err := os.ReadFile(path); err == nil && string(text) == p.models {
		return nil
	}
	p.finish()
	return atomicfile.Publish(path, atomicfile.Text(p.models))
}
