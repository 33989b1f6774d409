package predict

import (
	"context"
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// windowStarts spreads windows evenly over an axis, as few as give the overlap.
func windowStarts(side, window int, overlap float64) []int {
	if side <= window {
		return []int{0}
	}
	gaps := min(int(math.Ceil(float64(side-window)/((1-overlap)*float64(window)))), side-window)
	starts := make([]int, gaps+1)
	step := float64(side-window) / float64(gaps)
	for i := range gaps {
		starts[i] = int(math.RoundToEven(float64(i) * step))
	}
	starts[gaps] = side - window
	return starts
}

// shrinkToFit is the smallest multiple of 32 that covers an axis with as many windows as a larger size does.
func shrinkToFit(side, window int, overlap float64) int {
	gaps := float64(len(windowStarts(side, window, overlap)) - 1)
	return min((int(math.Ceil(float64(side)/(1+gaps*(1-overlap))))+32)/32*32, window, side)
}

// A tiler is sliding-window inference, like MONAI's: it blends the outputs of overlapping windows. The
// windows' edges cut the sample into cells, and a cell is handed on as soon as its last window is in. So
// it holds only the overlap between one strip of windows and the next.
type tiler struct {
	window []int
	starts [][]int
	edges  [][]int
	// logWeights gives [window...] of logarithms of weights.
	logWeights func(outputs data.Sample) []float32
	cells      map[[3]int]*cell
}

type cell struct {
	waiting int // windows
	mean    data.Sample
	weight  []float32 // the logarithm of the sum so far
}

// An Emit takes the outputs for one box of a sample. The boxes cover it once.
type Emit func(offset []int, outputs data.Sample) error

func newTiler(space, window []int, overlap []float64) *tiler {
	t := &tiler{window: window, cells: map[[3]int]*cell{}}
	for axis, side := range space {
		starts := windowStarts(side, window[axis], overlap[axis])
		edges := slices.Clone(starts)
		for _, start := range starts {
			edges = append(edges, start+window[axis])
		}
		slices.Sort(edges)
		t.starts, t.edges = append(t.starts, starts), append(t.edges, slices.Compact(edges))
	}
	bell := sync.OnceValue(t.gaussian)
	t.logWeights = func(data.Sample) []float32 { return bell() }
	return t
}

// gaussian is the logarithm of nnU-Net's Gaussian importance map, with σ an eighth of the window. It
// favours the centre, where a network has most context.
func (t *tiler) gaussian() []float32 {
	weights := make([]float32, ir.Size(t.window))
	for i, at := range tensor.Positions(t.window) {
		for axis, size := range t.window {
			z := (float32(at[axis]) - float32(size-1)/2) / (float32(size) / 8)
			weights[i] -= z * z / 2
		}
	}
	return weights
}

func (t *tiler) run(ctx context.Context, forward func(offset, space []int) (data.Sample, error), emit Emit) error {
	counts := make([]int, len(t.window))
	for axis, starts := range t.starts {
		counts[axis] = len(starts)
	}
	for _, which := range tensor.Positions(counts) {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		corner := make([]int, len(which))
		for axis, i := range which {
			corner[axis] = t.starts[axis][i]
		}
		outputs, err := forward(corner, t.window)
		if err == nil {
			err = t.add(corner, outputs, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tiler) add(corner []int, outputs data.Sample, emit Emit) error {
	first, counts := make([]int, len(corner)), make([]int, len(corner))
	for axis, start := range corner {
		first[axis] = slices.Index(t.edges[axis], start)
		counts[axis] = slices.Index(t.edges[axis], start+t.window[axis]) - first[axis]
	}
	weights := sync.OnceValue(func() []float32 { return t.logWeights(outputs) })
	for _, which := range tensor.Positions(counts) {
		var key [3]int
		space, windows := make([]int, len(corner)), 1
		for axis, i := range which {
			key[axis] = t.edges[axis][first[axis]+i]
			space[axis] = t.edges[axis][first[axis]+i+1] - key[axis]
			windows *= sort.SearchInts(t.starts[axis], key[axis]+1) - sort.SearchInts(t.starts[axis], key[axis]-t.window[axis]+1)
		}
		offset, c := key[:len(corner)], t.cells[key]
		within := tensor.Minus(offset, corner)
		if c != nil {
			c.blend(outputs, weights(), within)
		} else {
			c = &cell{waiting: windows, mean: crop(outputs, within, space)}
			if windows > 1 {
				c.weight = make([]float32, ir.Size(space))
				tensor.Runs(space, t.window, within, func(to, from, n int) { copy(c.weight[to:][:n], weights()[from:]) })
				t.cells[key] = c
			}
		}
		c.waiting--
		if c.waiting == 0 {
			delete(t.cells, key)
			if err := emit(offset, c.mean); err != nil {
				return err
			}
		}
	}
	return nil
}

// blend moves the mean towards a window's outputs. With log-sum-exp, no weight overflows or vanishes.
func (c *cell) blend(outputs data.Sample, weights []float32, within []int) {
	space := c.mean.Space()
	shares := make([]float32, space[len(space)-1])
	tensor.Runs(space, outputs.Space(), within, func(to, from, n int) {
		for i, weight := range weights[from:][:n] {
			total := c.weight[to+i]
			ratio := math.Exp(-math.Abs(float64(weight - total)))
			c.weight[to+i] = max(weight, total) + float32(math.Log1p(ratio))
			if weight < total {
				shares[i] = float32(ratio / (1 + ratio))
			} else {
				shares[i] = float32(1 / (1 + ratio))
			}
		}
		for name, f := range outputs.Fields {
			if !f.Kind.OnGrid() {
				continue
			}
			mean := c.mean.Fields[name].Values
			channels := f.Channels()
			for i, share := range shares[:n] {
				pixel := mean[(to+i)*channels:][:channels]
				for k, v := range f.Values[(from+i)*channels:][:channels] {
					pixel[k] += share * (v - pixel[k])
				}
			}
		}
	})
}

// crop does not copy a whole sample.
func crop(s data.Sample, offset, space []int) data.Sample {
	if slices.Equal(space, s.Space()) {
		return s
	}
	return data.Crop(s, offset, space)
}
