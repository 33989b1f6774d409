package instances

import "slices"

// A grid is the size of some maps. Its pixels are 4-connected.
type grid struct{ width, height int }

// neighbours are above, left, right and below. Beyond an edge, the pixel stands in for them.
func (g grid) neighbours(at int) [4]int {
	near, x := [4]int{at, at, at, at}, at%g.width
	if at >= g.width {
		near[0] -= g.width
	}
	if x > 0 {
		near[1]--
	}
	if x < g.width-1 {
		near[2]++
	}
	if at < g.width*(g.height-1) {
		near[3] += g.width
	}
	return near
}

// components visits each connected component of a mask, in order of its first pixel. A visit may
// change the mask, and must not keep the pixels.
func (g grid) components(mask []bool, wanted bool, visit func(pixels []int)) {
	left := slices.Clone(mask)
	var pixels []int
	for first := range left {
		if left[first] != wanted {
			continue
		}
		pixels = append(pixels[:0], first)
		left[first] = !wanted
		for i := 0; i < len(pixels); i++ {
			for _, near := range g.neighbours(pixels[i]) {
				if left[near] == wanted {
					pixels, left[near] = append(pixels, near), !wanted
				}
			}
		}
		visit(pixels)
	}
}

func set[T any](values []T, pixels []int, to T) {
	for _, at := range pixels {
		values[at] = to
	}
}

func (g grid) fillHoles(mask []bool) {
	onEdge := func(at int) bool { near := g.neighbours(at); return slices.Contains(near[:], at) }
	g.components(mask, false, func(pixels []int) {
		if !slices.ContainsFunc(pixels, onEdge) {
			set(mask, pixels, true)
		}
	})
}

// opened is the morphological opening with OpenCV's 5×5 ellipse. Pixels beyond the grid erode nothing.
func (g grid) opened(mask []bool) []bool {
	out := make([]bool, len(mask))
	disc := func(x, y, dy int) (begin, end int) {
		reach := [5]int{0, 2, 2, 2, 0}[dy+2]
		if y+dy < 0 || y+dy >= g.height {
			return 0, 0
		}
		return (y+dy)*g.width + max(x-reach, 0), (y+dy)*g.width + min(x+reach+1, g.width)
	}
	for at, fits := range mask {
		for dy := -2; fits && dy <= 2; dy++ {
			begin, end := disc(at%g.width, at/g.width, dy)
			fits = !slices.Contains(mask[begin:end], false)
		}
		for dy := -2; fits && dy <= 2; dy++ {
			begin, end := disc(at%g.width, at/g.width, dy)
			copy(out[begin:end], mask[begin:end])
		}
	}
	return out
}

// separableFilter applies a separable filter to [height, width], with odd numbers of taps across and down. The border is
// reflected as by OpenCV's BORDER_REFLECT_101.
func (g grid) separableFilter(values, across, down []float32) []float32 {
	out := make([]float32, len(values))
	reach := len(across) / 2
	padded := make([]float32, g.width+2*reach)
	middle := padded[reach:][:g.width]
	sources := make([][]float32, max(len(across), len(down)))
	for y := range g.height {
		for i := range down {
			sources[i] = values[reflect101(y+i-len(down)/2, g.height)*g.width:]
		}
		weightedSum(middle, sources, down)
		for i := 1; i <= reach; i++ {
			padded[reach-i], padded[reach+g.width-1+i] = middle[reflect101(-i, g.width)], middle[reflect101(g.width-1+i, g.width)]
		}
		for i := range across {
			sources[i] = padded[i:]
		}
		weightedSum(out[y*g.width:][:g.width], sources, across)
	}
	return out
}

// weightedSum sets dst to the sum of each tap times its source, from the middle one outwards.
func weightedSum(dst []float32, sources [][]float32, taps []float32) {
	centre := len(taps) / 2
	for x, v := range sources[centre][:len(dst)] {
		dst[x] = taps[centre] * v
	}
	for i := 1; i <= centre; i++ {
		a := taps[centre-i]
		b := taps[centre+i]
		before := sources[centre-i][:len(dst)]
		after := sources[centre+i][:len(dst)]
		for x := range dst {
			dst[x] += a*before[x] + b*after[x]
		}
	}
}

func reflect101(i, size int) int {
	period := max(2*size-2, 1)
	i = (i%period + period) % period
	return min(i, period-i)
}

// binomial is the binomial approximation of a Gaussian: n taps that add up to 1.
func binomial(n int) []float32 {
	taps := make([]float32, n)
	taps[0] = 1
	for range n - 1 {
		for i := n - 1; i > 0; i-- {
			taps[i] = (taps[i] + taps[i-1]) / 2
		}
		taps[0] /= 2
	}
	return taps
}

// sobelDerivative is the Sobel derivative kernel of n taps, scaled to give 1 on a ramp that rises by 1 a pixel.
func sobelDerivative(n int) []float32 {
	taps := make([]float32, n)
	for i, v := range binomial(n - 2) {
		taps[i], taps[i+2] = taps[i]-v/2, v/2
	}
	return taps
}
