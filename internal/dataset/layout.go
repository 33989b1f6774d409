package dataset

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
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
