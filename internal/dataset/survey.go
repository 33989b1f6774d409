package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/fault"
	"github.com/stipple-ml/stipple/internal/imageio"
)

// facts are what [Survey] learns about a sample.
type facts struct {
	Digest    string // of its files' content
	Space     []int
	Channels  int
	Labels    []int // the values that occur, ascending
	LabelFile string
}

// Survey decodes every file, so that a bad one stops a run now and not hours in.
// Workers share the files out, and all learn the facts.
func Survey(ctx context.Context, w cluster.World, entries []*Entry, fields []Field) error {
	problems := make([]error, len(entries))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	for i, e := range entries {
		group.Go(func() error {
			if ctx.Err() == nil && i%w.Size() == w.Rank {
				problems[i] = e.survey(fields)
			}
			return context.Cause(ctx)
		})
	}
	if err := w.Agree(cmp.Or(group.Wait(), firstOf(problems))); err != nil {
		return err
	}
	var own []facts
	for i := w.Rank; i < len(entries); i += w.Size() {
		own = append(own, entries[i].facts)
	}
	all := cluster.Gather(w, own)
	for i, e := range entries {
		e.facts = all[i%w.Size()][i/w.Size()]
	}
	return nil
}

func firstOf(problems []error) error {
	switch problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil }); len(problems) {
	case 0:
		return nil
	case 1:
		return problems[0]
	}
	return fmt.Errorf("%w (%d samples have problems)", problems[0], len(problems))
}

func (e *Entry) survey(fields []Field) error {
	hash := sha256.New()
	rasters, err := e.decode(fields, func(f imageio.File) { hash.Write(f.Bytes) })
	if err != nil {
		return err
	}
	e.Digest, e.Space, e.Channels = hex.EncodeToString(hash.Sum(nil)[:8]), rasters[0].Shape[:2], rasters[0].Shape[2]
	for i, field := range fields {
		if field.Kind != data.Labels {
			continue
		}
		seen, previous := map[int]bool{}, float32(-1)
		for _, v := range rasters[i].Values {
			if v != previous {
				seen[int(v)], previous = true, v
			}
		}
		e.Labels, e.LabelFile = slices.Sorted(maps.Keys(seen)), e.Files[i]
	}
	return nil
}

// decode reads the entry's files, and checks that they share a grid.
func (e *Entry) decode(fields []Field, opened func(imageio.File)) ([]*imageio.Raster, error) {
	rasters := make([]*imageio.Raster, len(e.Files))
	for i, path := range e.Files {
		file, err := imageio.Open(path)
		if err != nil {
			return nil, err
		}
		opened(file)
		a, err := file.Decode()
		if err != nil {
			return nil, err
		}
		if rasters[i] = a.Intensities(); fields[i].Kind == data.Labels {
			rasters[i] = a.Raster()
		}
		if got, want := rasters[i].Shape, rasters[0].Shape; !slices.Equal(got[:2], want[:2]) {
			return nil, fault.Input("%s is %d×%d, but %s is %d×%d: they must have the same size", path, got[1], got[0], e.Files[0], want[1], want[0])
		}
	}
	return rasters, nil
}

// Infer fills in the data settings that were not given, from surveyed entries.
func Infer(c *config.Config, entries []*Entry) error {
	d := &c.Data
	if d.Channels == nil {
		d.Channels = new(slices.MaxFunc(entries, func(a, b *Entry) int { return a.Channels - b.Channels }).Channels)
	}
	if d.Crop == nil {
		const largest = 128
		for axis := range entries[0].Space {
			sides := make([]int, len(entries))
			for i, e := range entries {
				sides[i] = e.Space[axis]
			}
			slices.Sort(sides)
			d.Crop = append(d.Crop, min(sides[len(sides)/2], largest))
		}
	}
	if len(d.Crop) == 1 {
		d.Crop = slices.Repeat(d.Crop, len(entries[0].Space))
	}
	if len(d.Crop) != len(entries[0].Space) {
		return c.Errorf("data.crop", "has %d sides, but the images have %d: give [height, width]", len(d.Crop), len(entries[0].Space))
	}
	if err := inferClasses(d, entries); err != nil {
		return err
	}
	if c.Predict.Values == nil && len(d.Remap) > 0 {
		c.Predict.Values = fileValues(d, entries)
	}
	return nil
}

// fileValues gives each class the value that it has in the files: its own number
// if that occurs, or else the lowest that is remapped to it.
func fileValues(d *config.Data, entries []*Entry) []int {
	seen := map[int]bool{}
	for _, e := range entries {
		for _, value := range e.Labels {
			seen[value] = true
		}
	}
	values := make([]int, len(d.Classes))
	for class := range values {
		own := slices.DeleteFunc(slices.Sorted(maps.Keys(seen)), func(value int) bool { return classOf(d, value) != class })
		if values[class] = class; len(own) > 0 && !slices.Contains(own, class) {
			values[class] = own[0]
		}
	}
	return values
}

func inferClasses(d *config.Data, entries []*Entry) error {
	example := map[int]string{} // a file for each label
	for _, e := range slices.Backward(entries) {
		for _, value := range e.Labels {
			if class := classOf(d, value); class != data.Ignore {
				example[class] = e.LabelFile
			}
		}
	}
	labels := slices.Sorted(maps.Keys(example))
	if d.Remap == nil && len(d.Classes) <= 2 && len(labels) == 2 && labels[0] == 0 && (labels[1] == 255 || labels[1] == 65535) {
		d.Remap, labels[1] = map[int]int{labels[1]: 1}, 1
	}
	if d.Classes != nil || entries[0].LabelFile == "" {
		return nil
	}
	if len(labels) == 0 || labels[len(labels)-1] == 0 {
		return fault.Input("no label file, such as %s, marks anything but class 0: there is nothing to learn", entries[0].LabelFile)
	}
	// Large gaps are more likely a stray value or an ignore label than unseen classes.
	largest := labels[len(labels)-1]
	if largest >= min(2*len(labels)+1, config.MaxClasses) {
		return fault.Input("%s has the label %d, though only %d different labels occur: correct the file, or set data.ignore=%[2]d, data.remap or data.classes",
			example[largest], largest, len(labels))
	}
	d.Classes = config.Numbered(largest + 1)
	return nil
}

// classOf turns a value in a file into a class, or [data.Ignore].
func classOf(d *config.Data, value int) int {
	if mapped, ok := d.Remap[value]; ok {
		value = mapped
	}
	if d.Ignore != nil && value == *d.Ignore {
		return data.Ignore
	}
	return value
}

// Check refuses surveyed entries with a label that is no class, or channels that do not fit.
func Check(d *config.Data, entries []*Entry) error {
	problems := make([]error, len(entries))
	for i, e := range entries {
		if at := slices.IndexFunc(e.Labels, func(v int) bool { return classOf(d, v) >= len(d.Classes) }); at >= 0 {
			problems[i] = outOfRange(d, e.LabelFile, e.Labels[at])
		}
		problems[i] = cmp.Or(checkChannels(d, e.Files[0], e.Channels), problems[i])
	}
	return firstOf(problems)
}

// checkChannels allows grey for colour, and the reverse.
func checkChannels(d *config.Data, file string, has int) error {
	if has != *d.Channels && has**d.Channels != 3 {
		return fault.Input("the number of channels is %d in %s, but %d in data.channels: give all images the same channels", has, file, *d.Channels)
	}
	return nil
}

func outOfRange(d *config.Data, file string, value int) error {
	return fault.Input("%s has the label %d, but the classes are 0 to %d: correct the file, or set data.ignore=%[2]d, data.remap or data.classes",
		file, value, len(d.Classes)-1)
}
