package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/seed"
)

// A Set is named samples.
type Set struct {
	Name    string
	Entries []*Entry
}

// Sets is all the data of a run.
type Sets struct {
	Train   Set
	Repeats []int     // by training sample
	Weights []float64 // likewise
	Val     []Set
	HeldOut []string // the IDs that a split took from the training folder, escaped so that JSON keeps any bytes
	Notes   []string // on what is there and is not used
}

// All lists the training set, then the validation sets.
func (s *Sets) All() []Set { return append([]Set{s.Train}, s.Val...) }

// Entries lists every sample of every set.
func (s *Sets) Entries() (all []*Entry) {
	for _, set := range s.All() {
		all = append(all, set.Entries...)
	}
	return all
}

// Find lists the files that a config asks for. A split that was recorded earlier
// is kept, so that new files only ever join the training set.
func Find(c *config.Config, fields []Field, heldOut []string) (*Sets, error) {
	s := &Sets{Train: Set{Name: "train"}}
	if c.Data.Root == "" && len(c.Data.Mix) == 0 {
		return nil, c.Errorf("data.root", "is not set: add data.root=FOLDER")
	}
	if c.Data.Root != "" {
		if err := s.addRoot(c, fields, heldOut); err != nil {
			return nil, err
		}
	}
	for i, source := range c.Data.Mix {
		entries, _, err := trainingPart(source.Root, fields)
		if err != nil {
			return nil, fmt.Errorf("data.mix.%d: %w", i, err)
		}
		for _, e := range entries {
			e.ID = fmt.Sprintf("mix%d/%s", i, e.ID)
		}
		s.addTraining(entries, *cmp.Or(source.Repeat, new(1)), *cmp.Or(source.Weight, new(1.0)))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Data.Val)) {
		entries, _, err := ForEvaluation(c.Data.Val[name], fields)
		if err != nil {
			return nil, fmt.Errorf("data.val.%s: %w", name, err)
		}
		s.Val = append(s.Val, Set{name, entries})
	}
	return s, s.weigh(c.Data.SampleWeights)
}

// ForEvaluation lists the val part of a folder, or else its only part, and says which folder that is.
func ForEvaluation(root string, fields []Field) (entries []*Entry, dir string, err error) {
	train, val, err := Parts(root, fields)
	if err != nil {
		return nil, "", err
	}
	entries, err = Pair(cmp.Or(val, train), fields)
	return entries, cmp.Or(val, train), err
}

func trainingPart(root string, fields []Field) (entries []*Entry, val string, err error) {
	train, val, err := Parts(root, fields)
	if err != nil {
		return nil, "", err
	}
	if train == "" {
		return nil, "", fault.Input("%s has no train folder: %s", root, expected(fields))
	}
	entries, err = Pair(train, fields)
	return entries, val, err
}

func (s *Sets) addRoot(c *config.Config, fields []Field, heldOut []string) error {
	train, valDir, err := trainingPart(c.Data.Root, fields)
	if err != nil {
		return fmt.Errorf("data.root: %w", err)
	}
	if heldOut != nil && valDir != "" {
		s.Notes = append(s.Notes, valDir+" is not used, because this run keeps the split that it began with")
	}
	for _, unsupported := range []string{"weights", "mask"} {
		for _, dir := range []string{filepath.Join(c.Data.Root, unsupported), filepath.Join(c.Data.Root, "train", unsupported)} {
			if isDir(dir) {
				s.Notes = append(s.Notes, dir+" is not used: this version has no weights or masks per pixel")
			}
		}
	}
	var val []*Entry
	switch {
	case heldOut != nil || len(c.Data.Val) == 0 && valDir == "":
		if s.HeldOut = heldOut; heldOut == nil {
			s.HeldOut = split(train, c.Data.ValFraction, c.Seed)
		}
		train = slices.DeleteFunc(train, func(e *Entry) bool {
			_, held := slices.BinarySearch(s.HeldOut, url.PathEscape(e.ID))
			if held && c.Data.Val["val"] == "" {
				val = append(val, e)
			}
			return held
		})
	case len(c.Data.Val) == 0:
		if val, err = Pair(valDir, fields); err != nil {
			return fmt.Errorf("data.root: %w", err)
		}
	}
	if len(val) > 0 {
		s.Val = append(s.Val, Set{"val", val})
	}
	s.addTraining(train, c.Data.Repeat, 1)
	return nil
}

// split chooses IDs to hold out, in order: at least one, and never all.
func split(entries []*Entry, fraction float64, runSeed int) (heldOut []string) {
	if fraction == 0 {
		return nil
	}
	count := min(max(int(math.Round(fraction*float64(len(entries)))), 1), len(entries)-1)
	for _, i := range seed.Rand(runSeed, "split").Perm(len(entries))[:count] {
		heldOut = append(heldOut, url.PathEscape(entries[i].ID))
	}
	slices.Sort(heldOut)
	return heldOut
}

func (s *Sets) addTraining(entries []*Entry, repeat int, weight float64) {
	s.Train.Entries = append(s.Train.Entries, entries...)
	s.Repeats = append(s.Repeats, slices.Repeat([]int{repeat}, len(entries))...)
	s.Weights = append(s.Weights, slices.Repeat([]float64{weight}, len(entries))...)
}
