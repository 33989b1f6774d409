// Package data defines samples and data sets.
//
// A sample is named fields, and each field's kind says how it behaves under a
// change of geometry. Augmentation, flipped validation and tiling all go through
// the functions here, so a rule is written once per kind.
//
// Samples may be cached and shared, so nothing here changes one in place. A result may
// share values with the sample that it came from, where nothing had to change.
package data

// A Field is a dense, row-major array of [space..., channels]. Space is height and
// width, after depth for a volume. A scan's axes run to superior, anterior and right (RAS, with x last).
type Field struct {
	Kind   Kind
	Shape  []int     // of a kind that is not [Kind.OnGrid], as that kind says
	Values []float32 // as many as the product of Shape
}

// Space is the shape without its channels.
func (f Field) Space() []int { return f.Shape[: len(f.Shape)-1 : len(f.Shape)-1] }

// Channels is the number of values per pixel.
func (f Field) Channels() int { return f.Shape[len(f.Shape)-1] }

// A Sample is fields on one grid. It may gain fields of its own, so write it with field names.
type Sample struct {
	ID     string // names it in messages and tables
	Fields map[string]Field
	// Spacing is the distance between pixels along each spatial axis, in millimetres. Nil is unknown.
	Spacing []float64
	// Twins lists the mirrored classes: the one that each class becomes when left and right are swapped.
	// Nil changes none.
	Twins []int
}

// Space is the shape of the sample's grid, or nil if no field lies on one.
func (s Sample) Space() []int {
	for _, f := range s.Fields {
		if f.Kind.OnGrid() {
			return f.Space()
		}
	}
	return nil
}

// A Dataset is samples by number. Sample is called from several goroutines at
// once, and must give the same answer each time.
type Dataset interface {
	Len() int
	Sample(i int) (Sample, error)
}
