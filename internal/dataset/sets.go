package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
)

// A Set is named samples.
type Set struct {
	Name    string
	Entries []*Entry
}

// Sets is all the data of a run.
type Sets struct {
	Finder
	Train    Set
	Repeats  []int     // by training sample; 0 stands for data.repeat
	Weights  []float64 // by training sample
	Val      []Set
	Subjects int      // that a split chose among
	HeldOut  []string // the IDs that a split took from the training folder, escaped so that JSON keeps any bytes

	further []Set // the sources besides the root, named by their keys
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

// Find lists the files that a config asks for. A split that was recorded earlier is kept.
// Problems that concern single samples are collected in the result.
func Find(c *config.Config, schema Schema, heldOut []string) (*Sets, error) {
	s := &Sets{Finder: Finder{Schema: schema, Modalities: c.Data.Modalities}, Train: Set{Name: "train"}}
	if c.Data.Root+c.Data.Manifest != "" || schema.Supplier != nil {
		if err := s.addRoot(c, heldOut); err != nil {
			return nil, fmt.Errorf("data.root: %w", err)
		}
	} else if len(c.Data.Mix) == 0 && c.Data.Synthetic < 1 {
		return nil, c.Errorf("data.root", "is not set: add data.root=FOLDER")
	}
	for i, source := range c.Data.Mix {
		parts, err := s.trainingParts(source)
		if err != nil {
			return nil, fmt.Errorf("data.mix.%d: %w", i, err)
		}
		entries := parts.Train.List()
		for _, e := range entries {
			e.ID = fmt.Sprintf("mix%d/%s", i, e.ID)
			e.Scale = cmp.Or(e.Scale, source.Scale)
		}
		s.further = append(s.further, Set{fmt.Sprint("data.mix.", i), slices.Clone(entries)})
		s.addTraining(entries, *cmp.Or(source.Repeat, new(1)), *cmp.Or(source.Weight, new(1.0)))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Data.Val)) {
		parts, err := s.Parts(At(c.Data.Val[name], c.Data.Root))
		if err != nil {
			return nil, fmt.Errorf("data.val.%s: %w", name, err)
		}
		entries := parts.ForEvaluation().List()
		s.Val = append(s.Val, Set{name, entries})
		s.further = append(s.further, Set{"data.val." + name, entries})
	}
	if len(s.Train.Entries) == 0 && c.Data.Synthetic < 1 {
		return nil, cmp.Or(s.Problems.Err(), c.Errorf("data.root", "has no samples left for training"))
	}
	s.noteSharedSubjects(c.Data.Group)
	s.Problems.Add(s.weigh(c.Data.SampleWeights))
	return s, nil
}

// NoteSharedScale tells of surveyed sources that take the root's data.scale, though they may have another unit.
func (s *Sets) NoteSharedScale(d *config.Data) {
	for _, set := range s.further {
		if d.Root+d.Manifest != "" && UseDataScale(set.Entries) {
			s.Note("the whole numbers of %s are divided by data.scale=%v too: "+
				"if they have another unit, give the source or its manifest a scale", set.Name, d.Scale)
		}
	}
}

// UseDataScale reports whether data.scale applies to any of some surveyed entries.
func UseDataScale(entries []*Entry) bool {
	return slices.ContainsFunc(entries, func(e *Entry) bool { return e.ByDataScale })
}

func (s *Sets) trainingParts(source config.Source) (Parts, error) {
	parts, err := s.Parts(source)
	if err == nil && parts.Train.List == nil {
		err = cmp.Or(s.Problems.Err(), fault.Input("there is only validation data in %s: %s", parts.Val.Name, s.expected()))
	}
	return parts, err
}

func (s *Sets) addRoot(c *config.Config, heldOut []string) (err error) {
	d := &c.Data
	parts, err := s.trainingParts(config.Source{Root: d.Root, Manifest: d.Manifest})
	if err != nil {
		return err
	}
	train := parts.Train.List()
	hasVal := parts.Val.List != nil
	var val []*Entry
	switch {
	case heldOut != nil || d.Folds > 0 || len(d.Val) == 0 && !hasVal:
		if hasVal {
			s.Note("%s is not used, because this run has a split of its own", parts.Val.Name)
		}
		train, val, err = s.split(c, train, heldOut)
		if err != nil {
			return err
		}
		avoid := map[string]bool{}
		for _, e := range val {
			avoid[s.File(e)] = true
		}
		s.Finished(train, avoid)
	case len(d.Val) == 0:
		val = parts.Val.List()
	}
	if len(val) > 0 && d.Val["val"] == "" {
		s.Val = append(s.Val, Set{"val", val})
	}
	s.addTraining(train, 0, 1)
	return nil
}

func (s *Sets) addTraining(entries []*Entry, repeat int, weight float64) {
	skipped := map[string][]string{}
	entries = slices.DeleteFunc(entries, func(e *Entry) bool {
		skipped[e.Untrainable] = append(skipped[e.Untrainable], e.ID)
		return e.Untrainable != ""
	})
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		if reason != "" && len(entries) == 0 {
			s.Problems.Add(fault.Input("no sample can be trained on, since %s: %s", reason, fault.List(skipped[reason])))
		} else if reason != "" {
			s.Note("these are not trained on, since %s: %s", reason, fault.List(skipped[reason]))
		}
	}
	s.Train.Entries = append(s.Train.Entries, entries...)
	s.Repeats = append(s.Repeats, slices.Repeat([]int{repeat}, len(entries))...)
	s.Weights = append(s.Weights, slices.Repeat([]float64{weight}, len(entries))...)
}
