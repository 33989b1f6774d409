package history

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/task"
)

// A Validation is what a run recorded of one split at one step. Files are given by their names within the run.
type Validation struct {
	Split    string
	Metrics  task.Figures
	Samples  string            // the file of metrics by sample, or ""
	Pictures map[string]string // by title
	Tables   map[string]string
}

// ParseName undoes [runfolder.StepName] for a picture or a table.
func ParseName(name string) (step int, rest string, ok bool) {
	if _, err := fmt.Sscanf(path.Base(name), "step-%d-", &step); err != nil {
		return 0, "", false
	}
	rest, ok = strings.CutPrefix(path.Base(name), runfolder.StepName(step, ""))
	return step, rest, ok && (path.Ext(name) == ".png" || path.Ext(name) == ".csv")
}

// Validated lists the steps that have pictures or tables.
func (r *Run) Validated() []int { return slices.Sorted(maps.Keys(r.files)) }

// Files names a step's pictures and tables.
func (r *Run) Files(step int) []string { return r.files[step] }

// At gives each split that has something at a step.
func (r *Run) At(step int) []Validation {
	all := make([]Validation, len(r.Splits))
	for i, split := range r.Splits {
		all[i] = Validation{Split: split, Pictures: map[string]string{}, Tables: map[string]string{}}
	}
	for _, row := range r.rowsAt(step) {
		if i := slices.Index(r.Splits, row.Split); i >= 0 {
			all[i].Metrics = row.Metrics
		}
	}
	for _, name := range r.files[step] {
		_, rest, _ := ParseName(name)
		separator := "." // between the split and the title
		if path.Ext(name) == ".png" {
			separator = "-"
		}
		var owner *Validation // the longest name that fits, since names may hold the separators
		for i, v := range all {
			if strings.HasPrefix(rest, v.Split+separator) && (owner == nil || len(v.Split) > len(owner.Split)) {
				owner = &all[i]
			}
		}
		if owner == nil {
			continue
		}
		switch title := strings.TrimSuffix(rest[len(owner.Split)+1:], path.Ext(name)); {
		case rest == owner.Split+".csv":
			owner.Samples = name
		case path.Ext(name) == ".csv":
			owner.Tables[title] = name
		default:
			owner.Pictures[title] = name
		}
	}
	return slices.DeleteFunc(all, func(v Validation) bool {
		return v.Samples == "" && len(v.Metrics)+len(v.Pictures)+len(v.Tables) == 0
	})
}
