// Package slicing cuts volumes into the slices that a 2D network sees.
package slicing

import (
	"slices"

	"github.com/stipple-ml/stipple/data"
)

// A View is an anatomical plane to slice in. Its rows and columns run as in QuickNAT, so that published weights fit.
type View struct {
	Name string
	// Weight is how much the view counts in multi-view aggregation.
	Weight float64
	// Axes has the volume's axis that runs across the slices, along the rows and along the columns.
	Axes     [3]int
	swaps    [][2]int
	reversed []int
}

var views = map[string]View{
	"axial":    {"axial", 0.4, [3]int{0, 1, 2}, nil, []int{2}},
	"coronal":  {"coronal", 0.4, [3]int{1, 2, 0}, [][2]int{{0, 1}, {1, 2}}, []int{1, 2}},
	"sagittal": {"sagittal", 0.2, [3]int{2, 0, 1}, [][2]int{{0, 2}, {1, 2}}, []int{1}},
}

// Names lists the views by the axis that runs across their slices.
func Names() []string { return []string{"axial", "coronal", "sagittal"} }

// Named takes a name that the config has checked.
func Named(name string) View { return views[name] }

// Box is the shape, in the volume's axes, of count slices of [rows, columns].
func (v View) Box(count int, plane []int) []int {
	box := make([]int, 3)
	box[v.Axes[0]], box[v.Axes[1]], box[v.Axes[2]] = count, plane[0], plane[1]
	return box
}

// Slices rearranges a volume as [slices, rows, columns].
func (v View) Slices(s data.Sample) data.Sample {
	s.Twins = nil
	for _, axes := range v.swaps {
		s = data.Transpose(s, axes[0], axes[1])
	}
	for _, axis := range v.reversed {
		s = data.Flip(s, axis)
	}
	return s
}

// Direction names the direction in which an axis of [View.Slices] runs.
func (v View) Direction(axis int) string {
	if slices.Contains(v.reversed, axis) {
		return [...]string{"inferior", "posterior", "left"}[v.Axes[axis]]
	}
	return [...]string{"superior", "anterior", "right"}[v.Axes[axis]]
}

// Volume undoes [View.Slices].
func (v View) Volume(s data.Sample) data.Sample {
	for _, axis := range v.reversed {
		s = data.Flip(s, axis)
	}
	for _, axes := range slices.Backward(v.swaps) {
		s = data.Transpose(s, axes[0], axes[1])
	}
	return s
}

// MergesMirrored reports whether the view's network treats mirrored (left and right) classes as one. A sagittal slice
// cannot tell left from right, so it leaves that to the other views, if there are any.
func (v View) MergesMirrored(all []string) bool { return v.Name == "sagittal" && len(all) > 1 }

// MergeMirrored gives each pair of mirrored classes the label and the score of its lower class, in place. mirrorOf has
// each class's counterpart, or the class itself.
func MergeMirrored(s data.Sample, mirrorOf []int) {
	if mirrorOf == nil {
		return
	}
	for _, f := range s.Fields {
		switch f.Kind {
		case data.Labels:
			for i, label := range f.Values {
				if class := int(label); class >= 0 {
					f.Values[i] = float32(min(class, mirrorOf[class]))
				}
			}
		case data.Scores:
			for pixel := range slices.Chunk(f.Values, len(mirrorOf)) {
				for class, mirror := range mirrorOf {
					pixel[class] = pixel[min(class, mirror)]
				}
			}
		}
	}
}
