package loader

import (
	"math/rand/v2"
	"slices"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/slicing"
)

// An augmenter makes the random changes to one sample.
type augmenter struct {
	config.Augment
	*rand.Rand
	settings *config.Data
}

// either is from -1 to 1.
func (a augmenter) either() float64 { return 2*a.Float64() - 1 }

// tries reports whether to make an optional change of some strength.
func (a augmenter) tries(strength float64) bool { return strength > 0 && a.Float64() < a.Chance }

// Augmentation returns the transform that a config asks for: a crop, which may be turned and
// bent; flips; then changes of colour and lighting in the model's inputs. With data.views,
// it gives a stack of one slice for each view.
func Augmentation(c *config.Config, inputs []string) Transform {
	return func(s data.Sample, r *rand.Rand) data.Sample {
		a, d := augmenter{c.Augment, r, &c.Data}, &c.Data
		if recipe, ok := recipes[a.Recipe]; ok {
			return recipe(a, s, inputs)
		}
		if len(d.Views) == 0 {
			crop := d.CropSpace()
			return a.apply(s, inputs, crop, []int{0, 1, 2}[:len(crop)])
		}
		stack := data.Sample{ID: s.ID, Fields: map[string]data.Field{}}
		for _, name := range d.Views {
			v := slicing.Named(name)
			slice := v.Slices(a.apply(s, inputs, v.Box(1, d.CropSpace()), v.Axes[1:]))
			if v.MergesMirrored(d.Views) {
				slicing.MergeMirrored(slice, s.Twins)
			}
			for name, f := range slice.Fields {
				f.Shape[0] = len(d.Views)
				f.Values = append(stack.Fields[name].Values, f.Values...)
				stack.Fields[name] = f
			}
		}
		return stack
	}
}

// apply cuts out a box, and turns it within some axes.
func (a augmenter) apply(s data.Sample, inputs []string, box, axes []int) data.Sample {
	first, second := axes[len(axes)-2], axes[len(axes)-1]
	if a.Transpose && a.IntN(2) == 0 {
		box[first], box[second] = box[second], box[first]
		s = data.Transpose(a.cut(s, box, axes), first, second)
	} else {
		s = a.cut(s, box, axes)
	}
	for fromEnd, name := range []string{"x", "y", "z"} {
		if slices.Contains(a.Flip, name) && a.IntN(2) == 0 {
			s = data.Flip(s, len(box)-1-fromEnd)
		}
	}
	for _, name := range inputs {
		if f := s.Fields[name]; f.Kind == data.Image {
			a.recolour(f) // cutting made it a copy
			a.degrade(f, axes)
			a.relight(f)
		}
	}
	return s
}

// A Transform returns a changed copy of a training sample. It takes all its
// randomness from r, which makes runs repeatable.
type Transform func(s data.Sample, r *rand.Rand) data.Sample
