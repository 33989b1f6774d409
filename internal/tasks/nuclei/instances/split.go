package instances

import (
	"container/heap"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Watershed turns a network's outputs into instances. Within one, HV rises, and between two it falls.
type Watershed struct {
	SobelSize     int // of the Sobel filter: odd, and at least 3
	MinMarkerSize int // in pixels
	// GradientRange are HV's changes per pixel that count as wholly an edge, and as wholly none. If both are
	// 0, they are the least and greatest on each axis of each map, as published. That makes a
	// nucleus depend on all the others in view, and so on how a slide is cut into tiles.
	GradientRange [2]float32
	// KeepUnmarked makes an instance of a blob that is too small or thin for a marker, if HV runs across it. As published, it vanishes.
	KeepUnmarked bool
}

// The settings for tissue at 0.25 and 0.5 µm a pixel.
var (
	At40x = Watershed{SobelSize: 21, MinMarkerSize: 10, GradientRange: [2]float32{-0.2, 0.12}, KeepUnmarked: true}
	At20x = Watershed{SobelSize: 11, MinMarkerSize: 3, GradientRange: [2]float32{-0.35, 0.2}, KeepUnmarked: true}
)

const (
	smallestBlob = 10
	edgeLevel    = 0.4
	leastSweep   = 1.2 // a network that doubts a blob leaves its HV near 0
)

// Split takes the probability of a nucleus, of [height, width], and HV of [height, width, 2].
// It returns ids of [height, width], counted from 1.
func (s Watershed) Split(nucleus, hv []float32, width int) []int32 {
	g := grid{width, len(nucleus) / width}
	mask := make([]bool, len(nucleus))
	for at, p := range nucleus {
		mask[at] = p > 0.5
	}
	g.components(mask, true, func(pixels []int) { set(mask, pixels, len(pixels) >= smallestBlob) })

	inner := s.innerness(g, hv)
	cores := make([]bool, len(mask))
	for at := range inner {
		if !mask[at] {
			inner[at] = 0
		}
		cores[at] = inner[at] > 1-edgeLevel
	}
	g.fillHoles(cores)

	ids, count := make([]int32, len(mask)), int32(0)
	g.components(g.opened(cores), true, func(pixels []int) {
		if len(pixels) < s.MinMarkerSize {
			return
		}
		pixels = slices.DeleteFunc(pixels, func(at int) bool { return !mask[at] })
		if len(pixels) > 0 {
			count++
			set(ids, pixels, count)
		}
	})
	height := g.filtered(inner, binomial(3), binomial(3))
	g.components(mask, true, func(blob []int) {
		var id int32
		for _, at := range blob {
			id = max(id, ids[at])
		}
		if id == 0 && s.KeepUnmarked && sweep(blob, hv) > leastSweep {
			count++
			id = count
		}
		if slices.ContainsFunc(blob, func(at int) bool { return ids[at] != 0 && ids[at] != id }) {
			g.flood(blob, ids, mask, height)
		} else {
			set(ids, blob, id)
		}
	})
	return ids
}

// innerness is [height, width], from 0 on an edge to 1 far from any.
func (s Watershed) innerness(g grid, hv []float32) []float32 {
	inner := slices.Repeat([]float32{1}, len(hv)/2)
	channel := make([]float32, len(hv)/2)
	taps := [2][]float32{derivative(s.SobelSize), binomial(s.SobelSize)}
	for axis := range 2 {
		for at := range channel {
			channel[at] = hv[2*at+axis]
			if !tensor.Finite(channel[at]) {
				channel[at] = 0
			}
		}
		slopes := g.filtered(channel, taps[axis], taps[1-axis])
		low := s.GradientRange[0]
		high := s.GradientRange[1]
		if low == 0 && high == 0 {
			low, high = slices.Min(slopes), slices.Max(slopes)
		}
		for at, slope := range slopes {
			if v := (slope - low) / (high - low); v < inner[at] { // which skips the NaN of a flat map
				inner[at] = max(v, 0)
			}
		}
	}
	return inner
}

// flood is the watershed: it spreads ids over one blob of a mask, from the highest ground first, and on a level in order of arrival.
func (g grid) flood(blob []int, ids []int32, mask []bool, height []float32) {
	var front shore
	open := func(at int) bool { return mask[at] && ids[at] == 0 }
	for _, at := range blob {
		if near := g.neighbours(at); ids[at] != 0 && slices.ContainsFunc(near[:], open) {
			front = append(front, drop{height[at], len(front), at})
		}
	}
	heap.Init(&front)
	for arrivals := len(front); len(front) > 0; {
		from := heap.Pop(&front).(drop)
		for _, at := range g.neighbours(from.at) {
			if open(at) {
				ids[at] = ids[from.at]
				heap.Push(&front, drop{min(height[at], from.height), arrivals, at})
				arrivals++
			}
		}
	}
}

type drop struct {
	height      float32
	arrival, at int
}

type shore []drop

func (s shore) Len() int      { return len(s) }
func (s shore) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s shore) Less(i, j int) bool {
	return s[i].height > s[j].height || s[i].height == s[j].height && s[i].arrival < s[j].arrival
}
func (s *shore) Push(d any) { *s = append(*s, d.(drop)) }
func (s *shore) Pop() (d any) {
	*s, d = (*s)[:len(*s)-1], (*s)[len(*s)-1]
	return d
}

// sweep is how far HV runs over some pixels, on the mean of its axes. Over a whole nucleus that is 2.
func sweep(pixels []int, hv []float32) (mean float32) {
	for axis := range 2 {
		low, high := hv[2*pixels[0]+axis], hv[2*pixels[0]+axis]
		for _, at := range pixels {
			low = min(low, hv[2*at+axis])
			high = max(high, hv[2*at+axis])
		}
		mean += (high - low) / 2
	}
	return mean
}
