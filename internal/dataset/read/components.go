package read

import "slices"

// A Component is a connected region of one value.
type Component struct {
	Value  int32
	Pixels int
}

// MinComponent is the pixels from which a component counts as an object, and not as a speck beside one.
const MinComponent = 4

// ConnectedComponents numbers the regions of equal values above 0 in [space...], from 1 and in raster order, as
// scipy.ndimage.label does: pixels that touch only at a corner are not connected. Other values are kept.
func ConnectedComponents(values []int32, space []int) (labels []int32, components []Component) {
	labels = make([]int32, len(values))
	var stack []int
	for start, value := range values {
		if value <= 0 {
			labels[start] = value
		}
		if value <= 0 || labels[start] != 0 {
			continue
		}
		components = append(components, Component{Value: value})
		visit := func(i int) {
			if values[i] == value && labels[i] == 0 {
				labels[i], stack = int32(len(components)), append(stack, i)
				components[len(components)-1].Pixels++
			}
		}
		for visit(start); len(stack) > 0; {
			i, stride := stack[len(stack)-1], 1
			stack = stack[:len(stack)-1]
			for _, side := range slices.Backward(space) {
				if at := i / stride % side; at > 0 {
					visit(i - stride)
				}
				if at := i / stride % side; at < side-1 {
					visit(i + stride)
				}
				stride *= side
			}
		}
	}
	return labels, components
}
