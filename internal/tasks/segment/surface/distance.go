package surface

import (
	"math"
	"slices"
)

// distances is the exact Euclidean distance transform of the targets, read at some pixels. Both lists are sorted.
//
// Squared distances add over axes, so the nearest target is found across planes, then across
// rows, then along a row (Felzenszwalb and Huttenlocher, 2012). That is done one plane at a time,
// within the targets' bounding box, and only for the planes and rows that are asked about.
func (g grid) distances(from, targets []pixel) []float32 {
	c := g.newColumns(targets)
	plane := make([]envelope, c.width) // for each x, over y
	var row envelope                   // over x
	distances := make([]float32, len(from))
	lastZ, lastY := -1, -1
	for i, p := range from {
		z, y, x := g.locate(p)
		if z != lastZ {
			for dx := range plane {
				plane[dx].reset()
				for dy := range c.height {
					if planes, ok := c.nearest(z, dy, dx); ok {
						plane[dx].add(float64(c.top+dy)*g.spacing[1], square(float64(planes)*g.spacing[0]))
					}
				}
			}
		}
		if z != lastZ || y != lastY {
			row.reset()
			for dx := range plane {
				if len(plane[dx].parabolas) > 0 {
					row.add(float64(c.left+dx)*g.spacing[2], plane[dx].at(float64(y)*g.spacing[1]))
				}
			}
		}
		distances[i] = float32(math.Sqrt(row.at(float64(x) * g.spacing[2])))
		lastZ = z
		lastY = y
	}
	return distances
}

func square(v float64) float64 { return v * v }

// columns links the targets that have the same y and x, in order of z.
type columns struct {
	top, left, height, width int
	current                  []int32 // [width, height]: the nearest so far, as an index into links
	links                    []link
}

type link struct{ z, next int32 }

const none = -1

func (g grid) newColumns(targets []pixel) *columns {
	c := &columns{top: g.size[1], left: g.size[2], links: make([]link, len(targets))}
	bottom, right := 0, 0
	for _, p := range targets {
		_, y, x := g.locate(p)
		c.top = min(c.top, y)
		c.left = min(c.left, x)
		bottom = max(bottom, y)
		right = max(right, x)
	}
	c.height, c.width = bottom-c.top+1, right-c.left+1
	c.current = slices.Repeat([]int32{none}, c.height*c.width)
	for i, p := range slices.Backward(targets) {
		z, y, x := g.locate(p)
		first := &c.current[(x-c.left)*c.height+y-c.top]
		c.links[i], *first = link{int32(z), *first}, int32(i)
	}
	return c
}

// nearest is the offset from plane z to a column's nearest target, if it has any. z must not decrease.
func (c *columns) nearest(z, dy, dx int) (planes int, ok bool) {
	current := &c.current[dx*c.height+dy]
	if *current == none {
		return 0, false
	}
	l := c.links[*current]
	for l.next != none && int(c.links[l.next].z)-z < z-int(l.z) {
		*current, l = l.next, c.links[l.next]
	}
	return int(l.z) - z, true
}

// An envelope is the lower envelope of some parabolas (t - centre)² + minimum. They are added in order of centre, and
// then read in order of t.
type envelope struct {
	parabolas []parabola
	current   int
}

type parabola struct{ centre, minimum, lowestFrom float64 }

func (e *envelope) reset() { e.parabolas, e.current = e.parabolas[:0], 0 }

func (e *envelope) add(centre, minimum float64) {
	crossing := math.Inf(-1)
	for len(e.parabolas) > 0 {
		last := e.parabolas[len(e.parabolas)-1]
		crossing = ((minimum-last.minimum)/(centre-last.centre) + centre + last.centre) / 2
		if crossing > last.lowestFrom {
			break
		}
		e.parabolas = e.parabolas[:len(e.parabolas)-1]
	}
	e.parabolas = append(e.parabolas, parabola{centre, minimum, crossing})
}

func (e *envelope) at(t float64) float64 {
	for e.current+1 < len(e.parabolas) && e.parabolas[e.current+1].lowestFrom < t {
		e.current++
	}
	p := e.parabolas[e.current]
	return square(t-p.centre) + p.minimum
}
