package dataset

import (
	"regexp"
	"slices"
	"strings"
)

// An index finds files by names that are ever less alike.
type index struct {
	folder string
	files  []file
}

var (
	roleWords = `masks?|labels?|seg(mentation)?|gt|annot(ation)?|images?|img|volume|` +
		`weights?|pred(iction)?|instances?|types?|depth|disp|flow|left|right`
	rolePrefix = regexp.MustCompile(`(^|/)(` + roleWords + `)[-_. ]?`)
	roleSuffix = regexp.MustCompile(`[-_. ](` + roleWords + `|l|leftimg8bit|gtfine_labelids|png|jpe?g|tiff?)$`)
)

func withoutRole(id string) string {
	return rolePrefix.ReplaceAllString(roleSuffix.ReplaceAllString(strings.ToLower(id), ""), "$1")
}

// match gives each ID the paths that fit it most closely: exactly, in another case, without
// a word such as _mask, or without an ending that all the names of a side have. A file
// that is matched closely is not offered again.
func (x *index) match(ids []string) map[string][]string {
	var own []string
	for _, file := range x.files {
		own = append(own, file.id)
	}
	same := func(id string) string { return id }
	matches, used := map[string][]string{}, map[string]bool{}
	for _, keys := range [][2]func(string) string{
		{same, same}, {strings.ToLower, strings.ToLower}, {withoutRole, withoutRole},
		{strings.ToLower, withoutEnding(own)}, {withoutEnding(ids), strings.ToLower}, {withoutEnding(ids), withoutEnding(own)},
	} {
		if len(matches) == len(ids) {
			break
		}
		byKey := map[string][]string{}
		for _, file := range x.files {
			key := keys[1](file.id)
			if !used[file.path] {
				byKey[key] = append(byKey[key], file.path)
			}
		}
		for _, id := range ids {
			if found := byKey[keys[0](id)]; matches[id] == nil && found != nil {
				matches[id], used[found[0]] = found, true
			}
		}
	}
	return matches
}

const separators = "_-. /"

// withoutEnding drops the last word, if all of several names have the same one.
func withoutEnding(ids []string) func(string) string {
	ending := ""
	if len(ids) > 1 {
		_, ending = cutEnding(ids[0])
	}
	if ending == "" || slices.ContainsFunc(ids, func(id string) bool { _, own := cutEnding(id); return own != ending }) {
		return strings.ToLower
	}
	return func(id string) string {
		stem, _ := cutEnding(id)
		return strings.ToLower(stem)
	}
}

func cutEnding(id string) (stem, ending string) {
	if at := strings.LastIndexAny(id, separators); at > 0 {
		return id[:at], id[at+1:]
	}
	return id, ""
}
