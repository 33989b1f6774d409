package native

import (
	"math"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A correlation makes a cost volume, as the correlation layers of FlowNet and PWC-Net do. It takes dot products
// with a grid of whole pixels of b for each pixel of a. All of a pixel's offsets have the same fraction, so its
// results interpolate bilinearly between two or four shifted copies of that grid.
type correlation struct {
	a, b, y, shift image
	origin, window point
	grid           point   // one larger than the window along each axis that is shifted
	corners        []int   // where those copies start in the grid
	taps           [][]int // by width: the offsets in b of the rows of a grid that is cut to it
}

// An overlap is the part of one pixel's grid that lies within b.
type overlap struct {
	rows, cols  int
	first       int     // in the grid
	pixel       int     // of b's sample, at first
	down, right float32 // the fractions of the shift
}

// correlate runs Correlate or either gradient. Each is one sum of a·b·y, with one factor missing.
func (c *compiler) correlate(n *ir.Node) view {
	first, second, result := c.image(n.Inputs[0]), c.image(n.Inputs[1]), c.newImage(n.Shape)
	v := &correlation{a: first, b: second, y: result, origin: toPoint(n.Offset, 0), window: toPoint(n.Window.Size, 1)}
	switch n.Op {
	case ir.CorrelateGradA:
		v.a, v.y = result, first
	case ir.CorrelateGradB:
		v.a, v.b, v.y = second, result, first
	}
	if len(n.Inputs) > 2 {
		v.shift = c.image(n.Inputs[2])
	}
	v.layOut()
	s := v.byRows(v.forward)
	switch n.Op {
	case ir.CorrelateGradA:
		s = v.byRows(v.gradA)
	case ir.CorrelateGradB:
		s = v.gradB(c.engine.threads())
	}
	s.scratch = 4 * v.region()
	c.emit(s, []view{result.view}, first.view, second.view, v.shift.view)
	return result.view
}

func (v *correlation) layOut() {
	v.grid = v.window
	for i := range v.shift.channels {
		v.grid[2-i]++
	}
	v.corners = []int{0, 1, v.grid[2], v.grid[2] + 1}[:1<<v.shift.channels]
	v.taps = make([][]int, min(v.grid[2], v.b.extent[2])+1)
	for cols := range v.taps {
		for t := range v.grid[1] * cols {
			v.taps[cols] = append(v.taps[cols], (t/cols*v.b.extent[2]+t%cols)*v.b.pixel)
		}
	}
}

// region is the room for a grid and for the margin that its corners reach.
func (v *correlation) region() int { return roundUp(v.grid.volume()+v.grid[2]+4, lineFloats) }

// overlap clips a pixel's grid to some rows of b.
func (v *correlation) overlap(sample, y, x int, rows block) (m overlap) {
	top, left := y+v.origin[1], x+v.origin[2]
	if v.shift.channels > 0 {
		shift := v.shift.at(sample, point{0, y, x})
		left, m.right = advance(left, shift[0])
		if v.shift.channels > 1 {
			top, m.down = advance(top, shift[1])
		}
	}
	y, x = max(top, rows.begin), max(left, 0)
	m.rows, m.cols = min(top+v.grid[1], rows.end())-y, min(left+v.grid[2], v.b.extent[2])-x
	if m.rows <= 0 || m.cols <= 0 {
		return overlap{}
	}
	m.first, m.pixel = (y-top)*v.grid[2]+x-left, y*v.b.extent[2]+x
	return m
}

// advance splits position + shift into a whole number and a fraction.
func advance(position int, shift float32) (int, float32) {
	const far = 1 << 30
	if !(shift > -far && shift < far) {
		return far, 0
	}
	whole := math.Floor(float64(shift))
	return position + int(whole), float32(float64(shift) - whole)
}

// bilinear sets the weights of four corners. The first two serve alone if down is 0.
func bilinear(weights []float32, right, down float32) {
	weights[0], weights[1], weights[2], weights[3] = (1-right)*(1-down), right*(1-down), (1-right)*down, right*down
}

// byRows makes a step that visits each pixel of a.
func (v *correlation) byRows(visit func(w *worker, a, y, b []float32, m overlap)) *step {
	height, width := v.a.extent[1], v.a.extent[2]
	return &step{tasks: v.a.batch * height, run: func(w *worker, task int) {
		sample, row := task/height, task%height
		a, y, b := v.a.at(sample, point{0, row, 0}), v.y.at(sample, point{0, row, 0}), v.b.at(sample, point{})
		clear(w.scratch[:v.region()])
		for x := range width {
			m := v.overlap(sample, row, x, block{0, height})
			visit(w, a[x*v.a.pixel:][:v.a.channels], y[x*v.y.pixel:][:v.y.channels], b[m.pixel*v.b.pixel:], m)
		}
	}}
}

func (v *correlation) forward(w *worker, a, y, b []float32, m overlap) {
	interpolated, grid, dots := regions(w, v.region())
	weights := w.scratch[3*v.region():]
	if len(v.corners) == 1 {
		grid = y
	}
	if m.rows*m.cols < v.grid.volume() {
		clear(grid)
	}
	if taps := v.taps[m.cols][:m.rows*m.cols]; m.cols == v.grid[2] || m.rows == 1 {
		w.Dots(a, b, taps, grid[m.first:])
	} else {
		w.Dots(a, b, taps, dots)
		w.Rows(kernel.CopyRows, grid[m.first:], v.grid[2], dots, m.cols, m.rows, m.cols)
	}
	if len(v.corners) > 1 {
		bilinear(weights, m.right, m.down)
		w.WeightedSum(interpolated[:v.window[1]*v.grid[2]-1], grid, v.corners, weights)
		w.Rows(kernel.CopyRows, y, v.window[2], interpolated, v.grid[2], v.window[1], v.window[2])
	}
}

// interpolateGrad is the transpose of what forward does after its dot products. It returns a weight for
// each tap of the overlap. The first region of scratch must have started as zeros.
func (v *correlation) interpolateGrad(w *worker, dy []float32, m overlap) []float32 {
	padded, grid, cut := regions(w, v.region())
	if last := len(v.corners) - 1; last > 0 {
		weights := w.scratch[3*v.region():]
		bilinear(weights, 1-m.right, 1-m.down) // the corners in reverse
		w.Rows(kernel.CopyRows, padded[v.corners[last]:], v.grid[2], dy, v.window[2], v.window[1], v.window[2])
		w.WeightedSum(grid[:v.grid.volume()], padded, v.corners, weights[3-last:])
		dy = grid
	}
	if m.cols == v.grid[2] || m.rows == 1 {
		return dy[m.first:]
	}
	w.Rows(kernel.CopyRows, cut, m.cols, dy[m.first:], v.grid[2], m.rows, m.cols)
	return cut
}

func (v *correlation) gradA(w *worker, da, dy, b []float32, m overlap) {
	w.WeightedSum(da, b, v.taps[m.cols][:m.rows*m.cols], v.interpolateGrad(w, dy, m))
}

// gradB gives each task a band of rows to write, and has it look through all the pixels
// for those that reach it. Every element is then summed in the order of the pixels.
func (v *correlation) gradB(threads int) *step {
	height, width := v.a.extent[1], v.a.extent[2]
	size := max(ceilDiv(height, ceilDiv(max(wantedTasks, threads), v.a.batch)), 2*v.grid[1])
	bands := ceilDiv(height, size)
	return &step{tasks: v.a.batch * bands, run: func(w *worker, task int) {
		sample, band := task/bands, blockOf(task%bands, size, height)
		a, dy, db := v.a.at(sample, point{}), v.y.at(sample, point{}), v.b.at(sample, point{})
		clear(db[band.begin*width*v.b.pixel : band.end()*width*v.b.pixel])
		clear(w.scratch[:v.region()])
		for row := range height {
			if top := row + v.origin[1]; v.shift.channels < 2 && (top >= band.end() || top+v.grid[1] <= band.begin) {
				continue
			}
			for x := range width {
				if m, i := v.overlap(sample, row, x, band), row*width+x; m.rows > 0 {
					weights := v.interpolateGrad(w, dy[i*v.y.pixel:], m)
					w.ScatterAdd(a[i*v.a.pixel:][:v.a.channels], db[m.pixel*v.b.pixel:], v.taps[m.cols][:m.rows*m.cols], weights)
				}
			}
		}
	}}
}
