package data_test

import (
	"fmt"

	"github.com/stipple-ml/stipple/data"
)

// Each field changes by the rule of its kind. Mirrored flow points the other way.
func ExampleFlip() {
	s := data.Sample{Fields: map[string]data.Field{
		"frame1": {Kind: data.Image, Shape: []int{1, 2, 1}, Values: []float32{10, 20}},
		"flow":   {Kind: data.Flow, Shape: []int{1, 2, 2}, Values: []float32{1, 5, 2, 6}},
	}}
	mirrored := data.Flip(s, 1)
	fmt.Println(mirrored.Fields["frame1"].Values, mirrored.Fields["flow"].Values)
	// Output: [20 10] [-2 6 -1 5]
}

// Beyond the sample's edge, labels are [data.Ignore] and depths are unknown.
func ExampleCrop() {
	s := data.Sample{Fields: map[string]data.Field{
		"labels": {Kind: data.Labels, Shape: []int{1, 3, 1}, Values: []float32{0, 1, 2}},
		"depth":  {Kind: data.Depth, Shape: []int{1, 3, 1}, Values: []float32{4, 5, 6}},
	}}
	box := data.Crop(s, []int{0, 1}, []int{1, 3})
	fmt.Println(box.Fields["labels"].Values, box.Fields["depth"].Values)
	// Output: [1 2 -1] [5 6 +Inf]
}

// Disparities are in pixels, so they grow with the width.
func ExampleResize() {
	s := data.Sample{Fields: map[string]data.Field{
		"disparity": {Kind: data.Disparity, Shape: []int{1, 2, 1}, Values: []float32{3, 3}},
	}}
	wider := data.Resize(s, []int{1, 4})
	fmt.Println(wider.Space(), wider.Fields["disparity"].Values)
	// Output: [1 4] [6 6 6 6]
}
