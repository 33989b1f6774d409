// Package surface has the boundary metrics of segmentation: the 95% Hausdorff distance (HD95), and surface Dice, also
// called normalised surface distance (NSD). The definitions are MONAI's defaults.
package surface

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/data"
)

// A Result is one class's metrics. Both are NaN if neither side has the class. If only one
// side has it, Dice is 0 and HD95 is the grid's diagonal, so that a miss is never rewarded.
type Result struct {
	HD95 float64 // the larger of the two directions' 95th percentiles of distance
	Dice float64 // surface Dice: the fraction of both boundaries that is within the tolerance of the other
}

// Compare measures each class but 0, whose metrics are NaN.
//
//	truth, predicted  [space...], row-major; where truth is data.Ignore, neither has a class
//	space, spacing    [2 or 3], in the same order; spacing is positive, in the unit of tolerance and HD95
//	result            [classes]
func Compare(truth, predicted []float32, space []int, spacing []float64, classes int, tolerance float64) []Result {
	g := newGrid(space, spacing)
	wanted := g.boundaries(truth, truth, classes)
	found := g.boundaries(predicted, truth, classes)
	results := make([]Result, classes)
	for class := range results {
		switch a, b := wanted[class], found[class]; {
		case len(a) == 0 && len(b) == 0:
			results[class] = Result{math.NaN(), math.NaN()}
		case len(a) == 0 || len(b) == 0:
			results[class] = Result{g.diagonal(), 0}
		default:
			there, nearThere := summarise(g.distances(a, b), tolerance)
			back, nearBack := summarise(g.distances(b, a), tolerance)
			results[class] = Result{max(there, back), float64(nearThere+nearBack) / float64(len(a)+len(b))}
		}
	}
	return results
}

// summarise gives the 95th percentile, interpolated, and the count within the tolerance.
// Comparing in float32 keeps three steps of 0.1 within 0.3.
func summarise(distances []float32, tolerance float64) (percentile float64, near int) {
	slices.Sort(distances)
	for near < len(distances) && distances[near] <= float32(tolerance) {
		near++
	}
	rank, fraction := math.Modf(0.95 * float64(len(distances)-1))
	low := float64(distances[int(rank)])
	high := float64(distances[min(int(rank)+1, len(distances)-1)])
	return low + fraction*(high-low), near
}

// A grid is planes of rows of pixels. Each row of an image is a plane of its own.
type grid struct {
	size    [3]int
	spacing [3]float64
	volume  bool
}

// A pixel is a row-major position in a grid. Images have at most 2²⁸ of them.
type pixel = int32

func newGrid(space []int, spacing []float64) grid {
	if len(space) == 2 {
		return grid{size: [3]int{space[0], 1, space[1]}, spacing: [3]float64{spacing[0], 0, spacing[1]}}
	}
	return grid{[3]int(space), [3]float64(spacing), true}
}

func (g grid) locate(p pixel) (z, y, x int) {
	row := int(p) / g.size[2]
	return row / g.size[1], row % g.size[1], int(p) % g.size[2]
}

func (g grid) diagonal() (length float64) {
	for axis, side := range g.size {
		length = math.Hypot(length, float64(side)*g.spacing[axis])
	}
	return length
}

// boundaries lists for each class, in order, the pixels that an erosion would remove:
// those that share a side with another class, an ignored pixel or the outside.
func (g grid) boundaries(labels, truth []float32, classes int) [][]pixel {
	lists := make([][]pixel, classes)
	depth, height, width := g.size[0], g.size[1], g.size[2]
	for row := range depth * height {
		z, y := row/height, row%height
		for x := range width {
			i := row*width + x
			class := labels[i]
			if !(class >= 1 && class < float32(classes)) || truth[i] == data.Ignore {
				continue
			}
			same := func(j int) bool { return labels[j] == class && truth[j] != data.Ignore }
			enclosed := func(at, side, stride int) bool { return at > 0 && at < side-1 && same(i-stride) && same(i+stride) }
			if !enclosed(x, width, 1) || !enclosed(z, depth, height*width) || g.volume && !enclosed(y, height, width) {
				lists[int(class)] = append(lists[int(class)], pixel(i))
			}
		}
	}
	return lists
}
