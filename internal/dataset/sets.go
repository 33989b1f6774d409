package dataset

import (
	"github.com/stipple-ml/stipple/internal/config"
)

// A Set is named samples.
type Set struct {
	Name    string
	Entries []*Entry
}

// Sets is all the data of a run.
type Sets struct {
	Listing
	Train    Set
	Repeats  []int     // by training sample; 0 stands for data.repeat
	Weights  []float64 // by training sample
	Val      []Set
	Subjects int      // that a split chose among
	HeldOut  []*Entry // the samples that a split took from the training folder

	Sources []Set // the sources besides the root, named by their keys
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

// NoteSharedScale tells of surveyed sources that take the root's data.scale, though they may have another unit.
func (s *Sets) NoteSharedScale(d *config.Data) {
	for _, set := range s.Sources {
		if d.Root+d.Manifest != "" && UseDataScale(set.Entries) {
			s.Note("the whole numbers of %s are divided by data.scale=%v too: "+
				"if they have another unit, give the source or its manifest a scale", set.Name, d.Scale)
		}
	}
}
