package inventory

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
)

// A Match says which of some earlier samples each present one is.
type Match struct {
	// Earlier has an index for each present sample, or -1 for a new one.
	Earlier []int
	// Found says which of the earlier samples are still there.
	Found []bool

	before, now List
}

// A key gives what two samples must share, or "" if it is not known.
type key func(Sample) string

func byDigest(s Sample) string { return s.Digest }
func byInputs(s Sample) string { return s.Inputs }

// andName asks for the same name too.
func andName(k key) key {
	return func(s Sample) string {
		if k(s) == "" {
			return ""
		}
		return k(s) + s.ID
	}
}

func bySplitAndName(s Sample) string { return s.Split + "/" + s.ID }

// ByContent pairs samples one to one: by all their files, or else by their inputs. Names and splits only
// decide between duplicates.
func ByContent(before, now List) *Match {
	m := &Match{Earlier: slices.Repeat([]int{-1}, len(now)), Found: make([]bool, len(before)), before: before, now: now}
	unchanged := func(s Sample) string { return s.Digest + bySplitAndName(s) }
	for _, k := range []key{unchanged, andName(byDigest), byDigest, andName(byInputs), byInputs} {
		m.pair(k, false)
	}
	return m
}

// OrCopies takes each further copy of an earlier sample for that sample.
func (m *Match) OrCopies() *Match { return m.pair(byDigest, true).pair(byInputs, true) }

// OrNames pairs the samples that are left by their names.
func (m *Match) OrNames() *Match { return m.pair(func(s Sample) string { return s.ID }, false) }

func (m *Match) pair(k key, reuse bool) *Match {
	free := map[string][]int{}
	for i, s := range m.before {
		if name := k(s); name != "" && (reuse || !m.Found[i]) {
			free[name] = append(free[name], i)
		}
	}
	for i, s := range m.now {
		if candidates := free[k(s)]; m.Earlier[i] < 0 && len(candidates) > 0 {
			m.Earlier[i], m.Found[candidates[0]] = candidates[0], true
			if !reuse {
				free[k(s)] = candidates[1:]
			}
		}
	}
	return m
}

// Gone lists the earlier samples that were not found.
func (m *Match) Gone() (gone List) {
	for i, s := range m.before {
		if !m.Found[i] {
			gone = append(gone, s)
		}
	}
	return gone
}

// Splits gives the split in which the list has each entry's content, or "".
func (l List) Splits(entries []*dataset.Entry) []string {
	splits := make([]string, len(entries))
	for i, earlier := range ByContent(l, Describe("", entries)).OrCopies().Earlier {
		if earlier >= 0 {
			splits[i] = l[earlier].Split
		}
	}
	return splits
}

// Names gives each sample as SPLIT/NAME.
func (l List) Names() (names []string) {
	for _, s := range l {
		names = append(names, bySplitAndName(s))
	}
	return names
}

// Changes names what differs from the list.
func (l List) Changes(now List) (changes []string) {
	var changed, renamed, added, seen, spent []string
	m := ByContent(l, now).pair(bySplitAndName, false)
	for i, s := range now {
		name := bySplitAndName(s)
		if m.Earlier[i] < 0 {
			added = append(added, name)
			continue
		}
		was := l[m.Earlier[i]]
		if was.Digest != s.Digest {
			changed = append(changed, name)
		}
		switch {
		case was.Split == Train && s.Split != Train:
			seen = append(seen, name)
		case was.Split != Train && s.Split == Train:
			spent = append(spent, name)
		case bySplitAndName(was) != name:
			renamed = append(renamed, bySplitAndName(was)+" to "+name)
		}
	}
	tell := func(what string, names []string) {
		if len(names) > 0 {
			changes = append(changes, what+" "+fault.List(names))
		}
	}
	tell("changed", changed)
	tell("renamed", renamed)
	tell("added", added)
	tell("removed", m.Gone().Names())
	tell("validation will look too good, because the run has been trained on", seen)
	tell("these were validation samples, and are now trained on:", spent)
	return changes
}

// Order gives the index that each of the list's samples has in a set, or nil if the set has gained or lost one.
func (l List) Order(set dataset.Set) []int {
	m := ByContent(l, Describe(set.Name, set.Entries)).OrNames()
	if len(l) != len(set.Entries) || slices.Contains(m.Earlier, -1) {
		return nil
	}
	order := make([]int, len(l))
	for i, earlier := range m.Earlier {
		order[earlier] = i
	}
	return order
}

// SameContent reports whether two lists differ in names at most.
func (l List) SameContent(other List) bool {
	return slices.EqualFunc(l, other, func(a, b Sample) bool { return a.Digest == b.Digest })
}
