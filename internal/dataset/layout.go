package dataset

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
)

// A Finder lists samples, and collects what it notices on the way.
type Finder struct {
	Schema
	// Modalities are the endings of the files that make up one image. Nil asks for them to be found.
	Modalities []string
	Notes      []string
	Problems   fault.Problems
	// Clash is the first of them that is about two samples with one name.
	Clash error

	table string // a file that names the classes
}

// A Part is samples that have not been listed yet. The zero Part is absent.
type Part struct {
	Name string // for messages
	List func() []*Entry
}

// Parts is what one source holds.
type Parts struct {
	Train, Val Part
	incomplete bool
}

func (p Parts) found() bool { return p.Train.List != nil || p.Val.List != nil }

// ForEvaluation is the val part, or else the only one.
func (p Parts) ForEvaluation() Part {
	if p.Val.List != nil {
		return p.Val
	}
	return p.Train
}

// Note records something that is there and is not used, or is used in a way that may surprise.
func (f *Finder) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.Notes, note) {
		f.Notes = append(f.Notes, note)
	}
}

// IsManifest reports whether a path names a table of samples.
func IsManifest(path string) bool {
	return slices.Contains([]string{".csv", ".tsv", ".txt"}, strings.ToLower(filepath.Ext(path))) && !isDir(path)
}

// At is the source at a folder or a manifest. Only a manifest's paths start from root.
func At(path, root string) config.Source {
	if IsManifest(path) && !IsManifest(root) {
		return config.Source{Root: root, Manifest: path}
	}
	return config.Source{Root: path}
}

// Parts recognises a manifest, the layout of a public data set, or folders of fields.
func (f *Finder) Parts(source config.Source) (Parts, error) {
	parts, err := f.recognise(source)
	for _, part := range []*Part{&parts.Train, &parts.Val} {
		if list := part.List; list != nil {
			part.List = func() []*Entry { return f.Finished(list(), nil) }
		}
	}
	return parts, err
}

// Finished applies [Schema.Finish].
func (f *Finder) Finished(entries []*Entry, avoid map[string]bool) []*Entry {
	if f.Finish != nil && len(entries) > 0 {
		f.Finish(f, entries, avoid)
	}
	return entries
}

func (f *Finder) recognise(source config.Source) (Parts, error) {
	root := source.Root
	if f.Supplier != nil && source.Manifest == "" {
		return f.supplied(root)
	}
	if source.Manifest != "" {
		return f.manifest(source.Manifest, root)
	} else if IsManifest(root) {
		return f.manifest(root, "")
	}
	if info, err := os.Stat(root); err != nil {
		return Parts{}, fault.Unreadable(root, err)
	} else if !info.IsDir() {
		return Parts{}, fault.Input("%s is a file: data must be a folder or a CSV manifest", root)
	}
	for _, layout := range append(slices.Clone(f.Layouts), splitFolders) {
		if parts := layout(f, root); parts.found() && !parts.incomplete {
			return parts, nil
		}
	}
	if parts := splitFolders(f, root); parts.found() {
		return parts, nil
	}
	if f.Bare {
		part := func(dir string) Part { return Part{dir, func() []*Entry { return f.Loose([]string{dir}, "") }} }
		train, val := Subfolder(root, trainNames...), Subfolder(root, valNames...)
		if val == "" {
			return Parts{Train: part(cmp.Or(train, root))}, nil
		} else if train != "" {
			return Parts{Train: part(train), Val: part(val)}, nil
		}
	}
	return Parts{}, fault.Input("%s has no %s folder, nor a train folder with one: %s", root, f.Fields[0].Name, f.expected())
}

var trainNames, valNames = []string{"train", "training"}, []string{"val", "valid", "validation"}

// splitFolders takes ROOT/train/FIELD, ROOT/FIELD/train or ROOT/FIELD.
func splitFolders(f *Finder, root string) (parts Parts) {
	if table := filepath.Join(root, "dataset.json"); f.table == "" {
		if _, err := os.Stat(table); err == nil {
			f.table = table
		}
	}
	part := func(dir string, inner []string) Part {
		folders, missing := f.fieldFolders(dir)
		if len(folders) == 0 {
			return Part{}
		}
		parts.incomplete = parts.incomplete || len(missing) > 0
		return Part{filepath.Join(append([]string{dir}, inner[:min(len(inner), 1)]...)...), func() []*Entry {
			f.noteUnused(dir, folders)
			for name, folder := range folders {
				if inner != nil {
					folders[name] = cmp.Or(Subfolder(folder, inner...), filepath.Join(folder, inner[0]))
				}
			}
			for _, name := range missing {
				f.Problems.Add(fault.Input("the folder %s is missing: %s", filepath.Join(dir, name), f.expected()))
			}
			if missing != nil {
				return nil
			}
			return f.Pair(folders)
		}}
	}
	parts.Train, parts.Val = part(Subfolder(root, trainNames...), nil), part(Subfolder(root, valNames...), nil)
	switch first := Subfolder(root, f.Fields[0].names()...); {
	case parts.Train.List != nil:
	case Subfolder(first, trainNames...) != "":
		if parts.Train = part(root, trainNames); Subfolder(first, valNames...) != "" {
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
func (s Schema) fieldFolders(dir string) (folders map[string]string, missing []string) {
	folders, taken := map[string]string{}, map[string]bool{"": true}
	for _, field := range s.Fields {
		if folder := Subfolder(dir, field.names()...); !taken[folder] && !field.Neighbour {
			folders[field.Name], taken[folder] = folder, true
		} else if !field.Optional {
			missing = append(missing, field.Name)
		}
	}
	return folders, missing
}

// noteUnused tells of a folder that could have been taken for a field.
func (f *Finder) noteUnused(dir string, folders map[string]string) {
	if labels := folders["labels"]; strings.EqualFold(filepath.Base(labels), Mask.Name) && len(subfolders(dir)) > len(folders) {
		f.Note("%s is taken for the labels: if they are in another folder, name that one labels", labels)
	}
	for _, field := range f.Fields {
		for _, name := range field.names() {
			if other := Subfolder(dir, name); other != "" && !slices.Contains(slices.Collect(maps.Values(folders)), other) {
				f.Note("%s is not used, since there is %s", other, folders[field.Name])
			}
		}
	}
}
