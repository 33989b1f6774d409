package nuclei

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

var panNukeTypes = []string{"background", "neoplastic", "inflammatory", "connective", "dead", "epithelial"}

// panNuke is one fold: images.npy, masks.npy and types.npy, together or as the download has them.
func panNuke(f *dataset.Listing, root string) (parts dataset.Parts) {
	find := func(name string) string {
		for _, pattern := range []string{name, "*/" + name, "*/*/" + name} {
			if found, _ := fs.Glob(os.DirFS(root), pattern); len(found) == 1 { // fails only for a bad pattern
				return filepath.Join(root, found[0])
			}
		}
		return ""
	}
	paths := []string{find("images.npy"), "", ""}
	if paths[0] == "" {
		return parts
	}
	paths[1], paths[2] = find("masks.npy"), find("types.npy")
	if paths[1] == "" && f.Has(ids) {
		return parts
	}
	return dataset.Parts{Train: dataset.Part{Name: root, List: func() []*dataset.Entry {
		entries, err := listPanNuke(paths)
		f.Problems.Add(err)
		return entries
	}}}
}

func listPanNuke(paths []string) (entries []*dataset.Entry, err error) {
	var stacks [3]*imageio.Stack
	for i, path := range paths {
		if path == "" {
			continue
		}
		stacks[i], err = imageio.OpenStack(path)
		if err != nil {
			return nil, err
		} else if stacks[i].Len != stacks[0].Len {
			return nil, fault.Input("%s has %d items, but %s has %d: they must be of one fold",
				path, stacks[i].Len, paths[0], stacks[0].Len)
		}
	}
	for i := range stacks[0].Len {
		e := &dataset.Entry{
			ID: fmt.Sprintf("%05d", i), Classes: panNukeTypes, Columns: map[string]string{},
			Files: map[string][]string{images: paths[:1]}, Computed: map[string]dataset.ArrayFunc{},
		}
		e.Computed[images] = func() (*imageio.Array, error) {
			a, err := stacks[0].Image(i)
			if err != nil {
				return nil, err
			}
			return a.Raster().Array(255)
		}
		for _, field := range []string{ids, types} {
			if stacks[1] != nil {
				e.Files[field], e.Computed[field] = paths[1:2], func() (*imageio.Array, error) {
					return mergeMasks(stacks[1], i, field)
				}
			}
		}
		if stacks[2] != nil {
			e.Columns[tissue], err = stacks[2].Text(i)
			if err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// mergeMasks joins a channel of ids for each type, of which the later wins. The last channel is the background.
func mergeMasks(masks *imageio.Stack, item int, field string) (*imageio.Array, error) {
	a, err := masks.Image(item)
	if err != nil {
		return nil, err
	}
	if channels := a.Shape[len(a.Shape)-1]; channels != len(panNukeTypes) {
		return nil, fault.Input("%s has %d channels, and PanNuke's masks have %d", masks.Path, channels, len(panNukeTypes))
	}
	merged := &imageio.Raster{Shape: append(a.Space(), 1)}
	numbers := map[[2]float32]float32{}
	for pixel := range slices.Chunk(a.Raster().Values, len(panNukeTypes)) {
		var key [2]float32 // the type, and the id within it
		for channel, id := range pixel[:len(pixel)-1] {
			if id > 0 {
				key = [2]float32{float32(channel + 1), id}
			}
		}
		if key[0] > 0 && numbers[key] == 0 {
			numbers[key] = float32(len(numbers) + 1)
		}
		if field == ids {
			merged.Values = append(merged.Values, numbers[key])
		} else {
			merged.Values = append(merged.Values, key[0])
		}
	}
	return merged.Array(1)
}

// scienceBowl is the 2018 Data Science Bowl: for each sample a folder, with images/ and a file for each nucleus in masks/.
func scienceBowl(f *dataset.Listing, root string) (parts dataset.Parts) {
	found, _ := fs.Glob(os.DirFS(root), "*/images/*.png") // fails only for a bad pattern
	found = slices.DeleteFunc(found, func(name string) bool { return path.Base(name) != path.Dir(path.Dir(name))+".png" })
	if len(found) == 0 {
		return parts
	}
	labelled := f.Has(ids)
	return dataset.Parts{Train: dataset.Part{Name: root, List: func() (entries []*dataset.Entry) {
		for _, name := range found {
			e := &dataset.Entry{ID: path.Dir(path.Dir(name)), Files: map[string][]string{images: {filepath.Join(root, name)}}}
			masks, _ := fs.Glob(os.DirFS(filepath.Join(root, e.ID)), "masks/[^.]*.png")
			for _, mask := range masks {
				e.Files[ids] = append(e.Files[ids], filepath.Join(root, e.ID, mask))
			}
			if masks == nil && labelled {
				f.Problems.Add(fault.Input("%s has no masks: add them, or remove the folder", filepath.Join(root, e.ID)))
			} else {
				entries = append(entries, e)
			}
		}
		return entries
	}}}
}
