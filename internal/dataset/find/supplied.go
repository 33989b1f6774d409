package find

import (
	"fmt"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/ir"
)

// supplied treats a program's samples as if they had been files, so they are checked, planned for and normalised alike.
func (f *Finder) supplied(root string) (parts dataset.Parts, err error) {
	train, val, err := f.Supplier(root)
	part := func(name string, set data.Dataset) dataset.Part {
		if set == nil {
			return dataset.Part{}
		}
		return dataset.Part{Name: "the program's " + name + " samples", List: func() []*dataset.Entry { return f.suppliedEntries(name, set) }}
	}
	parts = dataset.Parts{Train: part("train", train), Val: part("val", val)}
	if err == nil && !parts.Found() {
		err = fault.Input("the program's data has no samples")
	}
	return parts, err
}

func (f *Finder) suppliedEntries(name string, set data.Dataset) (entries []*dataset.Entry) {
	if set.Len() == 0 {
		return nil
	}
	first, err := set.Sample(0)
	f.Problems.Add(err)
	for i := 0; err == nil && i < set.Len(); i++ {
		e := &dataset.Entry{ID: fmt.Sprintf("%s-%06d", name, i), Files: map[string][]string{}, Computed: map[string]dataset.ArrayFunc{}}
		for _, field := range f.Fields {
			if _, has := first.Fields[field.Name]; has || !field.Optional {
				where := fmt.Sprintf("the field %s of %s", field.Name, e.ID)
				e.Files[field.Name] = []string{where}
				e.Computed[field.Name] = func() (*imageio.Array, error) { return suppliedField(set, i, field.Name, where) }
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
