package find

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
)

var trainNames, valNames = []string{"train", "training"}, []string{"val", "valid", "validation"}

// splitFolders takes ROOT/train/FIELD, ROOT/FIELD/train or ROOT/FIELD.
func splitFolders(f *Finder, root string) (parts dataset.Parts) {
	if table := filepath.Join(root, "dataset.json"); f.ClassTable == "" {
		if _, err := os.Stat(table); err == nil {
			f.ClassTable = table
		}
	}
	part := func(dir string, inner []string) dataset.Part {
		folders, missing := fieldFolders(f.Schema, dir)
		if len(folders) == 0 {
			return dataset.Part{}
		}
		parts.Incomplete = parts.Incomplete || len(missing) > 0
		return dataset.Part{Name: filepath.Join(append([]string{dir}, inner[:min(len(inner), 1)]...)...), List: func() []*dataset.Entry {
			f.noteUnused(dir, folders)
			for name, folder := range folders {
				if inner != nil {
					folders[name] = cmp.Or(Subfolder(folder, inner...), filepath.Join(folder, inner[0]))
				}
			}
			for _, name := range missing {
				f.Problems.Add(fault.Input("the folder %s is missing: %s", filepath.Join(dir, name), expected(f.Schema)))
			}
			if missing != nil {
				return nil
			}
			return f.Pair(folders)
		}}
	}
	parts.Train, parts.Val = part(Subfolder(root, trainNames...), nil), part(Subfolder(root, valNames...), nil)
	switch first := Subfolder(root, f.Fields[0].Names()...); {
	case parts.Train.List != nil:
	case Subfolder(first, trainNames...) != "":
		parts.Train = part(root, trainNames)
		if Subfolder(first, valNames...) != "" {
			parts.Val = part(root, valNames)
		}
	case Subfolder(first, valNames...) != "":
		parts.Val = part(root, valNames)
	default:
		parts.Train = part(root, nil)
	}
	return parts
}

// fieldFolders finds each field's folder, and the needed fields that have none.
func fieldFolders(s dataset.Schema, dir string) (folders map[string]string, missing []string) {
	folders, taken := map[string]string{}, map[string]bool{"": true}
	for _, field := range s.Fields {
		if folder := Subfolder(dir, field.Names()...); !taken[folder] && !field.Neighbour {
			folders[field.Name], taken[folder] = folder, true
		} else if !field.Optional {
			missing = append(missing, field.Name)
		}
	}
	return folders, missing
}

// noteUnused tells of a folder that could have been taken for a field.
func (f *Finder) noteUnused(dir string, folders map[string]string) {
	for _, field := range f.Fields {
		folder := folders[field.Name]
		if field.Fallbacks != nil && strings.EqualFold(filepath.Base(folder), dataset.Mask.Name) && len(subfolders(dir)) > len(folders) {
			f.Note("%s is taken for the %s: if they are in another folder, name that one %[2]s", folder, field.Name)
		}
		names := field.Names()
		if !slices.ContainsFunc(field.Fallbacks, func(name string) bool { return strings.EqualFold(name, filepath.Base(folder)) }) {
			names = names[:len(names)-len(field.Fallbacks)]
		}
		for _, name := range names {
			if other := Subfolder(dir, name); other != "" && !slices.Contains(slices.Collect(maps.Values(folders)), other) {
				f.Note("%s is not used, since there is %s", other, folders[field.Name])
			}
		}
	}
}
