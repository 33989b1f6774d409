// Package dataset turns a user's folders into samples: it pairs files, checks
// them, suggests the settings that the data decides, and reads and caches them.
package dataset

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/format/imageio"
)

// A Field is a folder of files, or a column of a manifest, and the field of a sample that they fill.
type Field struct {
	Name    string
	Aliases []string // other names for the folder or column
	Kind    data.Kind
	// An Input is needed for prediction. An Optional field may be absent.
	Input, Optional bool
	// A Raw field is taken as it is stored.
	Raw bool
	// A Neighbour is another sample's image, which is surveyed there.
	Neighbour bool
	// A Predicted field is another tool's result. No mask applies to it, and labels that it ignores are background.
	Predicted bool
	// AnySize lets a Predicted field have a grid of its own.
	AnySize bool
}

func (f Field) names() []string { return append([]string{f.Name}, f.Aliases...) }

// The fields that several tasks have. A mask is 0 where the targets are to be ignored.
var (
	Images = Field{
		Name: "images", Kind: data.Image, Input: true,
		Aliases: strings.Fields("image imgs img imagesTr JPEGImages leftImg8bit rgb"),
	}
	Weights = Field{Name: "weights", Kind: data.Weights, Optional: true}
	Mask    = Field{Name: "mask", Kind: data.Weights, Optional: true}
)

// A Schema says what a task's data looks like. Its first field sets each sample's name and grid.
type Schema struct {
	Fields []Field
	// Layouts are those of public data sets.
	Layouts []Layout
	// Supplier, if set, stands in for data.root.
	Supplier Supplier
	// Bare also takes a folder of plain images. Marker names a file that shows a folder to be for this task.
	Bare   bool
	Marker string
	// Finish, if set, completes a list of entries. Neighbours must not be among the files to avoid.
	Finish func(f *Finder, entries []*Entry, avoid map[string]bool)
	// KeepsMask leaves the mask in the sample. Slides reads large TIFF files region by region.
	KeepsMask, Slides bool
	// ByIndex says that predicted labels are class numbers, whatever values the truth has.
	ByIndex bool
	// Sequences takes loose images as the frames of a video, and pairs each with the next.
	Sequences bool
	// Predicting is set by [Schema.Inputs].
	Predicting bool
}

// A Layout lists a folder, or returns zero Parts if the folder is not of its kind.
type Layout func(f *Finder, root string) Parts

// Inputs is the schema of data to predict.
func (s Schema) Inputs() Schema {
	s.Fields = slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool { return !f.Input })
	s.Bare, s.Supplier, s.Predicting = false, nil, true
	return s
}

// Fits reports whether a folder or manifest has every field that the schema needs.
func (s Schema) Fits(source config.Source) bool {
	for _, dir := range []string{"", "train"} {
		if _, err := os.Stat(filepath.Join(source.Root, dir, s.Marker)); err == nil && s.Marker != "" {
			return true
		}
	}
	parts, err := (&Finder{Schema: s}).Parts(source)
	return err == nil && !parts.incomplete
}

func (s Schema) expected() string {
	var names []string
	for _, f := range s.Fields {
		if !f.Optional {
			names = append(names, f.Name+"/")
		}
	}
	return "put " + strings.Join(names, " and ") + " in train/ and val/, or directly in the data folder"
}

// An Entry is one sample's files.
type Entry struct {
	ID     string              // the path within a field's folder, without its extension
	Group  string              // the subject, if the layout says
	Files  map[string][]string // by field; several are modalities
	Scale  float64             // what stored disparities or depths are divided by; 0 leaves it to the config, and [ByFormat] to the file
	Tissue string
	// Classes names the labels, if the layout knows them.
	Classes []string
	// Made gives fields that are not simply their first file. Constants are further fields that are not on the grid.
	Made      map[string]Maker
	Constants map[string]data.Field
	// Untrainable says why the sample can only be predicted, or is "".
	Untrainable string
	Facts
}

// Set adds a constant field.
func (e *Entry) Set(name string, kind data.Kind, shape []int, values ...float64) {
	f := data.Field{Kind: kind, Shape: shape}
	for _, v := range values {
		f.Values = append(f.Values, float32(v))
	}
	if e.Constants == nil {
		e.Constants = map[string]data.Field{}
	}
	e.Constants[name] = f
}

// File is the first of the sample's files, for messages.
func (s Schema) File(e *Entry) string {
	for _, field := range s.Fields {
		if files := e.Files[field.Name]; len(files) > 0 {
			return files[0]
		}
	}
	return e.ID
}

// Has reports whether the schema has a field.
func (s Schema) Has(field string) bool {
	return slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Name == field })
}

// AnyHas reports whether some entry has a file for a field.
func AnyHas(entries []*Entry, field string) bool {
	return slices.ContainsFunc(entries, func(e *Entry) bool { return e.Files[field] != nil })
}

// A Maker gives the values of a field that is not simply a file.
type Maker = func() (*imageio.Array, error)

// SortDistinct orders entries by ID, and drops and reports those whose ID is taken.
func (s Schema) SortDistinct(entries []*Entry) (distinct []*Entry, problems fault.Problems) {
	slices.SortStableFunc(entries, func(a, b *Entry) int { return strings.Compare(a.ID, b.ID) })
	for i, e := range entries {
		if i > 0 && entries[i-1].ID == e.ID {
			problems.Add(fault.Input("%s and %s have the same name, %s: rename or remove one",
				s.File(entries[i-1]), s.File(e), e.ID))
		} else {
			distinct = append(distinct, e)
		}
	}
	return distinct, problems
}
