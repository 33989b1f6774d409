package find

import (
	"maps"
	"math"
	"net/url"
	"path"
	"regexp"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/base/seed"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
)

// subjectPattern finds the subject in names such as sub-01_ses-2 and patient007_frame12.
var subjectPattern = regexp.MustCompile(`(?i)(?:^|[/_-])((?:sub|subj|subject|patient|pat|case|pt)(?:[-_][a-z]*)?[0-9]+)`)

// subject is what a manifest, data.group or a usual form of name says, or "".
func subject(e *dataset.Entry, pattern *regexp.Regexp) string {
	match := pattern.FindStringSubmatch(e.ID)
	if e.Group != "" || match == nil {
		return e.Group
	}
	return match[min(1, len(match)-1)]
}

func groupPattern(text string) *regexp.Regexp {
	if text == "" {
		return subjectPattern
	}
	return regexp.MustCompile(text) // the config has checked it
}

// groups says which entries must stay together. Subfolders count if there are enough to be subjects.
func (s builder) groups(c *config.Config, entries []*dataset.Entry) map[*dataset.Entry]string {
	const enough = 5
	pattern := groupPattern(c.Data.Group)
	folders := map[string]bool{}
	for _, e := range entries {
		folders[path.Dir(e.ID)] = true
	}
	groups := map[*dataset.Entry]string{}
	for _, e := range entries {
		groups[e] = subject(e, pattern)
		if groups[e] != "" {
			continue
		}
		if c.Data.Group != "" {
			s.Problems.Add(c.Errorf("data.group", "finds no subject in the name %q: correct it, or rename the file", e.ID))
		}
		groups[e] = e.ID
		if len(folders) >= enough && path.Dir(e.ID) != "." {
			groups[e] = path.Dir(e.ID)
		}
	}
	return groups
}

// split holds out whole groups: one fold, a share, or those that were held out before.
// So a new file joins validation only if its subject is there already.
func (s builder) split(c *config.Config, entries []*dataset.Entry, before []string) (train, val []*dataset.Entry, err error) {
	d, groups := &c.Data, s.groups(c, entries)
	names := slices.Compact(slices.Sorted(maps.Values(groups)))
	s.Subjects = len(names)
	order := seed.Rand(c.Seed, "split").Perm(len(names))
	held := map[string]bool{}
	switch {
	case before != nil:
		for _, e := range entries {
			if _, was := slices.BinarySearch(before, url.PathEscape(e.ID)); was {
				held[groups[e]] = true
			}
		}
	case d.Folds > len(names):
		return nil, nil, c.Errorf("data.folds", "is %d, but there are only %d subjects", d.Folds, len(names))
	case d.Folds > 0:
		for i := d.Fold; i < len(order); i += d.Folds {
			held[names[order[i]]] = true
		}
	case d.ValFraction > 0 && len(names) > 1:
		for _, i := range order[:min(max(int(math.Round(d.ValFraction*float64(len(names)))), 1), len(names)-1)] {
			held[names[i]] = true
		}
	case d.ValFraction > 0:
		s.Note("there is only one subject, so nothing is held out for validation")
	}
	for _, e := range entries {
		if held[groups[e]] {
			val, s.HeldOut = append(val, e), append(s.HeldOut, url.PathEscape(e.ID))
		} else {
			train = append(train, e)
		}
	}
	s.HeldOut = slices.Compact(slices.Sorted(slices.Values(append(s.HeldOut, before...))))
	return train, val, nil
}

// noteSharedSubjects warns of a split of the user's own that parts a subject.
func (s builder) noteSharedSubjects(group string) {
	pattern := groupPattern(group)
	training := map[string]bool{}
	for _, e := range s.Train.Entries {
		training[subject(e, pattern)] = true
	}
	var shared []string
	for _, e := range s.Entries()[len(s.Train.Entries):] {
		if name := subject(e, pattern); name != "" && training[name] {
			shared, training[name] = append(shared, name), false
		}
	}
	if shared != nil {
		s.Note("validation may look too good, because these subjects are also in the training set: %s", fault.List(shared))
	}
}
