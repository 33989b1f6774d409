package dataset

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A Supplier makes samples in a program's own code. It is given data.root, which may be "". val may be nil.
type Supplier func(root string) (train, val data.Dataset, err error)

// supplied treats a program's samples as if they had been files, so they are checked, planned for and normalised alike.
func (f *Finder) supplied(root string) (parts Parts, err error) {
	train, val, err := f.Supplier(root)
	part := func(name string, set data.Dataset) Part {
		if set == nil {
			return Part{}
		}
		return Part{"the program's " + name + " samples", func() []*Entry { return f.suppliedEntries(name, set) }}
	}
	parts = Parts{Train: part("train", train), Val: part("val", val)}
	if err == nil && !parts.found() {
		err = fault.Input("the program's data has no samples")
	}
	return parts, err
}

func (f *Finder) suppliedEntries(name string, set data.Dataset) (entries []*Entry) {
	if set.Len() == 0 {
		return nil
	}
	first, err := set.Sample(0)
	f.Problems.Add(err)
	for i := 0; err == nil && i < set.Len(); i++ {
		e := &Entry{ID: fmt.Sprintf("%s-%06d", name, i), Files: map[string][]string{}, Made: map[string]Maker{}}
		for _, field := range f.Fields {
			if _, has := first.Fields[field.Name]; has || !field.Optional {
				where := fmt.Sprintf("the field %s of %s", field.Name, e.ID)
				e.Files[field.Name] = []string{where}
				e.Made[field.Name] = func() (*imageio.Array, error) { return suppliedField(set, i, field.Name, where) }
			}
		}
		entries = append(entries, e)
	}
	return entries
}

func suppliedField(set data.Dataset, i int, name, where string) (*imageio.Array, error) {
	s, err := set.Sample(i)
	if err != nil {
		return nil, fault.Input("%s: %w", where, err)
	}
	f := s.Fields[name]
	if len(f.Shape) < 3 || len(f.Shape) > 4 || len(f.Values) != ir.Size(f.Shape) {
		return nil, fault.Input("%s has shape %v and %d values: it must be [height, width, channels], after any depth",
			where, f.Shape, len(f.Values))
	}
	return (&imageio.Raster{Shape: slices.Clone(f.Shape), Values: f.Values}).Array(1)
}
