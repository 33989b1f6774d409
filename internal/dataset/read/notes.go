package read

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
)

// A note says that reading took a file in a way that the user may not have meant. Any code that has a
// [fieldFile] can make one, and it then reaches every command. Its text is followed by the samples' names.
const (
	noteUnoriented = "these do not say how they are oriented, so left and right may be swapped"
	noteRealigned  = "these have files on different grids, which are aligned by their affines " +
		"(data.outside says what lies beyond a label file)"
	noteNonFinite = "these have values that are not finite, which count as the lowest"
	noteNoTarget  = "these have no known pixel in their targets, so they count in no metric"
	noteKITTIUnit = "these depths are taken to be metres × 256, as in KITTI (for millimetres, set data.scale=1000)"
)

// note records one for the file's sample.
func (l fieldFile) note(text string) { l.notes.Add(text) }

// Report gives a listing each note of some entries once, with the samples that have it.
func Report(l *dataset.Listing, entries []*dataset.Entry) {
	var all dataset.Notes
	for _, e := range entries {
		all.Add(e.Notes...)
	}
	for _, note := range all {
		var names []string
		for _, e := range entries {
			if slices.Contains(e.Notes, note) {
				names = append(names, e.ID)
			}
		}
		l.Note("%s: %s", note, fault.List(names))
	}
}
