package find

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestFoldsCoverEverySubjectOnceAndWhole(t *testing.T) {
	for name, group := range map[string]string{"patient%02d_frame%d": "", "mouse%d/patch%d": "", "%d-%d": "data.group=^(\\d+)-"} {
		var entries []*dataset.Entry
		for i := range 21 {
			entries = append(entries, &dataset.Entry{ID: fmt.Sprintf(name, i/3, i%3)})
		}
		foldOf := map[*dataset.Entry]int{}
		for fold := range 3 {
			c := testenv.Must(config.Parse("test", "", "data.folds=3", fmt.Sprint("data.fold=", fold), cmp.Or(group, "seed=0")))
			train, val, err := (builder{new(dataset.Sets)}).split(c, entries, nil)
			if err != nil || len(train)+len(val) != 21 || len(val) < 6 || len(val) > 9 {
				t.Fatal(err, len(train), len(val))
			}
			for _, e := range val {
				foldOf[e] += 1 + fold
			}
		}
		for i, e := range entries {
			if foldOf[e] < 1 || foldOf[e] > 3 || foldOf[e] != foldOf[entries[i/3*3]] {
				t.Errorf("%s is in fold %d", e.ID, foldOf[e]-1)
			}
		}
	}
}

func TestANewFileFollowsItsSubject(t *testing.T) {
	entries := []*dataset.Entry{{ID: "sub-1_a"}, {ID: "sub-1_new"}, {ID: "sub-2_a"}, {ID: "sub-3_new"}}
	_, val, err := (builder{new(dataset.Sets)}).split(testenv.Must(config.Parse("test", "")), entries, &Split{true, map[string]bool{"sub-1_a": true}})
	if err != nil || !slices.Equal(val, entries[:2]) {
		t.Error(val, err)
	}
}

func TestSettledSamplesIgnoreTheirNewSubjects(t *testing.T) {
	entries := []*dataset.Entry{{ID: "sub-1_a"}, {ID: "sub-1_b"}, {ID: "nameless"}}
	s, before := builder{new(dataset.Sets)}, &Split{true, map[string]bool{"sub-1_a": true, "sub-1_b": false, "nameless": false}}
	_, val, err := s.split(testenv.Must(config.Parse("test", "", "data.group=sub-(.)")), entries, before)
	if err != nil || s.Problems != nil || !slices.Equal(val, entries[:1]) {
		t.Error(val, err, s.Problems)
	}
}
