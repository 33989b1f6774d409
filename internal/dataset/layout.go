// Package dataset turns a user's folders into samples: it pairs files, checks
// them, fills in the settings that the data decides, and reads and caches them.
package dataset

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
)

// A Field is a folder of files, and the field of a sample that they fill. The first is the input.
type Field struct {
	Name string
	Kind data.Kind
}

// An Entry is one sample's files, by field.
type Entry struct {
	ID    string // the path within a field's folder, without its extension
	Files []string
	facts
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Parts finds the folders of fields under a root: ROOT/train and ROOT/val, or ROOT
// itself in place of train. A part that is absent is "".
func Parts(root string, fields []Field) (train, val string, err error) {
	if info, err := os.Stat(root); err != nil {
		return "", "", fault.Unreadable(root, err)
	} else if !info.IsDir() {
		return "", "", fault.Input("%s is a file: data must be a folder", root)
	}
	for _, name := range []string{"validation", "valid", "val"} {
		if isDir(filepath.Join(root, name)) {
			val = filepath.Join(root, name)
		}
	}
	switch {
	case isDir(filepath.Join(root, "train")):
		train = filepath.Join(root, "train")
	case isDir(filepath.Join(root, fields[0].Name)):
		train = root
	case val == "":
		return "", "", fault.Input("%s has no train folder and no %s folder: %s", root, fields[0].Name, expected(fields))
	}
	return train, val, nil
}

// InLayout reports whether a path lies within a field folder of some data set.
func InLayout(path string, fields []Field) bool {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		named := slices.ContainsFunc(fields, func(f Field) bool { return f.Name == filepath.Base(dir) })
		if named && !slices.ContainsFunc(fields, func(f Field) bool { return !isDir(filepath.Join(filepath.Dir(dir), f.Name)) }) {
			return true
		}
	}
	return false
}

func expected(fields []Field) string {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name+"/")
	}
	return "put " + strings.Join(names, " and ") + " in train/ and val/, or directly in the data folder"
}

// Pair lists the samples in a folder of field folders.
func Pair(dir string, fields []Field) ([]*Entry, error) {
	var entries []*Entry
	for _, field := range fields {
		folder := filepath.Join(dir, field.Name)
		if !isDir(folder) {
			return nil, fault.Input("the folder %s is missing: %s", folder, expected(fields))
		}
		if isDir(filepath.Join(folder, "train")) && isDir(filepath.Join(folder, "val")) {
			return nil, fault.Input("%s holds train/ and val/, which would both be trained on: %s", folder, expected(fields))
		}
		found, err := List(folder)
		if err != nil {
			return nil, err
		}
		if entries == nil {
			entries = found
			continue
		}
		var unpaired []string
		for _, e := range entries {
			if i, ok := slices.BinarySearchFunc(found, e, byID); ok {
				e.Files = append(e.Files, found[i].Files[0])
			} else {
				unpaired = append(unpaired, e.Files[0])
			}
		}
		if len(unpaired) > 0 {
			return nil, fault.Input("%s has no file of the same name for %s: add one, or remove the image", folder, fault.List(unpaired))
		}
	}
	return entries, nil
}

func byID(a, b *Entry) int { return strings.Compare(a.ID, b.ID) }

// List finds the images in a folder and below it, in order of ID. It leaves out hidden files.
func List(folder string) ([]*Entry, error) {
	entries, err := walk(folder, "", nil)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fault.Input("%s holds no image files", folder)
	}
	return entries, SortDistinct(entries)
}

// SortDistinct orders entries by ID, and refuses two with the same one.
func SortDistinct(entries []*Entry) error {
	slices.SortStableFunc(entries, byID)
	for i := 1; i < len(entries); i++ {
		if a, b := entries[i-1], entries[i]; a.ID == b.ID {
			return fault.Input("%s and %s have the same name, %s: rename or remove one", a.Files[0], b.Files[0], a.ID)
		}
	}
	return nil
}

// Stem is a file's name without its extension.
func Stem(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

// walk follows links, but not one that leads back to a folder that it is in.
func walk(folder, prefix string, within []os.FileInfo) (entries []*Entry, err error) {
	self, err := os.Stat(folder)
	if err != nil {
		return nil, fault.Unreadable(folder, err)
	}
	if slices.ContainsFunc(within, func(outer os.FileInfo) bool { return os.SameFile(outer, self) }) {
		return nil, nil
	}
	children, err := os.ReadDir(folder)
	if err != nil {
		return nil, fault.Unreadable(folder, err)
	}
	for _, child := range children {
		name, full := child.Name(), filepath.Join(folder, child.Name())
		switch {
		case strings.HasPrefix(name, ".") || name == "__MACOSX":
		case child.IsDir() || !child.Type().IsRegular() && isDir(full):
			inner, err := walk(full, path.Join(prefix, name), append(within, self))
			if err != nil {
				return nil, err
			}
			entries = append(entries, inner...)
		case imageio.IsImageName(name):
			entries = append(entries, &Entry{ID: path.Join(prefix, Stem(name)), Files: []string{full}})
		}
	}
	return entries, nil
}
