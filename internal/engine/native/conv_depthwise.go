package native

import (
	"slices"
	"unsafe"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Depthwise convolution is direct, with the channels along the vectors' lanes. A task goes down a band of output rows, for one
// block of channels. It keeps the input rows that it is using in a line buffer, between zeros, so the kernels meet no edges.

func runsDepthwise(n *ir.Node) bool {
	if n.Op == ir.MatMul || n.Groups <= 1 {
		return false
	}
	x, y := n.Inputs[0].Shape, n.Shape
	if n.Op == ir.ConvGradWeight {
		y = n.Inputs[1].Shape
	}
	return n.Groups == x[len(x)-1] && n.Groups == y[len(y)-1]
}

// A depthwise is the schedule that the three passes share.
type depthwise struct {
	x             image
	phases        []depthwisePhase
	taps          []tap   // of all phases, in the order of their packed weights, which follow a bias
	lines         []point // the offsets in depth and height that taps have
	left, right   int     // the least and the greatest offset along the width
	count, stride point   // of the first phase, which is the largest

	rows, cols, channels int   // of a task
	grid                 point // of tasks: by rows, columns and channels
}

// A depthwisePhase has its taps in runs of neighbours along the width.
type depthwisePhase struct {
	stencil
	width int
	runs  []tapRun
}

// A tapRun starts at a column of a line, with one of the packed weights.
type tapRun struct{ line, col, weight int }

func newDepthwise(x image, phases []stencil) *depthwise {
	d := &depthwise{x: x, count: phases[0].count, stride: phases[0].stride}
	for _, s := range phases {
		d.addPhase(s)
	}
	// Memory is quickest read in order, so a task has all the channels of most layers, and as many columns as suit the L2 cache.
	const bufferFloats, mostChannels, leastRows, mostRows = 1 << 16, 1024, 8, 32
	evenly := func(total, most, unit int) int { return roundUp(ceilDiv(total, ceilDiv(total, most)), unit) }
	d.channels = evenly(x.channels, mostChannels, lineFloats)
	d.cols = evenly(d.count[2], max(bufferFloats/(max(len(d.lines), 1)*d.channels*d.stride[2]), 4*kernel.DepthwiseTile), kernel.DepthwiseTile)
	d.grid = point{d.totalRows(), ceilDiv(d.count[2], d.cols), ceilDiv(x.channels, d.channels)}
	d.rows = min(max(d.grid.volume()/(4*wantedTasks), leastRows), mostRows)
	d.grid[0] = ceilDiv(d.grid[0], d.rows)
	return d
}

// cutBands makes each band into several, or about that.
func (d *depthwise) cutBands(pieces int) {
	d.rows = ceilDiv(d.rows, pieces)
	d.grid[0] = ceilDiv(d.totalRows(), d.rows)
}

func (d *depthwise) totalRows() int { return d.x.batch * d.count[0] * d.count[1] }

func (d *depthwise) addPhase(s stencil) {
	// A wide dilation leaves some taps wholly in the padding.
	s.taps = slices.DeleteFunc(slices.Clone(s.taps), func(t tap) bool {
		return t.offset[2] >= d.x.extent[2] || (s.count[2]-1)*s.stride[2]+t.offset[2] < 0
	})
	p := depthwisePhase{stencil: s, width: runWidth(s)}
	for run := range slices.Chunk(s.taps, p.width) {
		first := run[0].offset
		line := point{first[0], first[1], 0}
		if !slices.Contains(d.lines, line) {
			d.lines = append(d.lines, line)
		}
		p.runs = append(p.runs, tapRun{slices.Index(d.lines, line), first[2], 1 + len(d.taps)})
		d.taps = append(d.taps, run...)
		d.left, d.right = min(d.left, first[2]), max(d.right, first[2]+p.width-1)
	}
	d.phases = append(d.phases, p)
}

// runWidth is the widest kernel that takes all of a stencil's taps.
func runWidth(s stencil) int {
	for _, width := range kernel.DepthwiseWidths {
		fits := s.stride[2] == 1 && len(s.taps)%width == 0
		for i, t := range s.taps {
			first := s.taps[i-i%width].offset
			fits = fits && t.offset == point{first[0], first[1], first[2] + i%width}
		}
		if fits {
			return width
		}
	}
	return 1
}

// weightFloats is the size of one block of channels' packed weights.
func (d *depthwise) weightFloats() int { return (1 + len(d.taps)) * d.channels }

// linePixels is how many input pixels some columns of output need.
func (d *depthwise) linePixels(cols int) int { return (cols-1)*d.stride[2] + d.right - d.left + 1 }

// A band is the state of a task, all of it in the worker's scratch.
type band struct {
	*depthwise
	*worker
	cols, channels block
	line           kernel.Depthwise // whose X is the line buffer, with one slot for each of the lines
	lineFloats     int
	row            []float32 // one row of outputs, or of their gradients, in whole tiles and vectors
	held, slots    []int     // the input row in each slot, and the slot of each line; -1 for none
	runs           []kernel.TapRun
}

// step visits each output row of each band. A band's number counts its rows and columns, but not its channels.
func (d *depthwise) step(start func(b band, number int) []float32, visit func(b band, sample int, q point)) *step {
	lines := len(d.lines)
	indexFloats := roundUp(4*(lines+len(d.taps)+1), lineFloats) // for two ints of each line and run
	scratch := indexFloats + (d.cols+lines*d.linePixels(d.cols))*d.channels
	return &step{tasks: d.grid.volume(), scratch: scratch, run: func(w *worker, task int) {
		_, at := d.grid.split(task)
		b := band{depthwise: d, worker: w, cols: blockOf(at[1], d.cols, d.count[2]), channels: blockOf(at[2], d.channels, d.x.channels)}
		b.held, b.slots = reuse[int](w.scratch, lines), reuse[int](w.scratch[2*lines:], lines)
		b.runs = reuse[kernel.TapRun](w.scratch[4*lines:], len(d.taps))
		width, pixels := roundUp(b.channels.size, lineFloats), roundUp(b.cols.size, kernel.DepthwiseTile)
		b.row, b.lineFloats = w.scratch[indexFloats:][:pixels*width], d.linePixels(pixels)*width
		b.line = kernel.Depthwise{X: w.scratch[indexFloats+len(b.row):], Pixels: pixels, Channels: width, XStep: d.stride[2] * width}
		b.line.Weights = start(b, task/d.grid[2])
		b.clearPadding()
		rows, extent := blockOf(at[0], d.rows, d.totalRows()), point{d.count[0], d.count[1], 1}
		for row := rows.begin; row < rows.end(); row++ {
			sample, q := extent.split(row)
			q[2] = b.cols.begin
			b.load(sample, q)
			visit(b, sample, q)
		}
	}}
}

// reuse views scratch as n values of a type that holds no pointer.
func reuse[T any](scratch []float32, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&scratch[0])), n)
}

// inside gives the part of a line that is within the image, and the input's column where that starts.
func (b *band) inside() (pixels block, col int) {
	first, begin, end := b.x.clip(point{0, 0, b.cols.begin*b.stride[2] + b.left}, 1, b.linePixels(b.cols.size))
	return block{begin, end - begin}, first[2]
}

func (b *band) clearPadding() {
	pixels, _ := b.inside()
	for slot := range b.held {
		line := b.line.X[slot*b.lineFloats:][:b.lineFloats]
		clear(line[:pixels.begin*b.line.Channels])
		clear(line[pixels.end()*b.line.Channels:])
		b.held[slot] = -1
	}
}

// load gives a slot to each line of an output row, and copies in the input rows that no slot holds yet.
// It has the kernel prefetch the rows after those.
func (b *band) load(sample int, q point) {
	pixels, col := b.inside()
	source := func(line point) (row int, inside bool) {
		p := point{q[0]*b.stride[0] + line[0], q[1]*b.stride[1] + line[1], col}
		return b.x.index(sample, p), pixels.size > 0 && min(p[0], p[1]) >= 0 && p[0] < b.x.extent[0] && p[1] < b.x.extent[1]
	}
	for i, line := range b.lines {
		b.slots[i] = -1
		if row, inside := source(line); inside {
			b.slots[i] = slices.Index(b.held, row)
		}
	}
	free, last := 0, -1
	for i, line := range b.lines {
		if row, inside := source(line); inside && b.slots[i] < 0 {
			for slices.Contains(b.slots, free) {
				free++
			}
			b.slots[i], b.held[free] = free, row
			to := b.line.X[free*b.lineFloats+pixels.begin*b.line.Channels:]
			b.copyPixels(to, b.line.Channels, b.x.data()[row*b.x.pixel+b.channels.begin:], b.x.pixel, pixels.size)
			last = max(last, row)
		}
	}
	b.line.Ahead = nil
	if next := last + b.x.extent[2]; last >= 0 && b.channels.size == b.x.pixel {
		end := min(next+(b.stride[1]-1)*b.x.extent[2]+pixels.size, b.x.batch*b.x.extent.volume())
		b.line.Ahead = b.x.data()[min(next, end)*b.x.pixel : end*b.x.pixel]
	}
}

// copyPixels copies the band's channels of n pixels.
func (b *band) copyPixels(dst []float32, dstStep int, src []float32, srcStep, n int) {
	floats := b.channels.size
	if dstStep == floats && srcStep == floats {
		n, floats = 1, n*floats
	}
	b.Rows(kernel.CopyRows, dst, dstStep, src, srcStep, n, floats)
}

// arguments is the current row of a phase, for a kernel. It leaves out the runs above and below the image.
func (b *band) arguments(p *depthwisePhase) kernel.Depthwise {
	line := b.line
	line.Y, line.YStep, line.Width, line.Runs = b.row, line.Channels, p.width, b.runs[:0]
	for _, r := range p.runs {
		if slot := b.slots[r.line]; slot >= 0 {
			line.Runs = append(line.Runs, kernel.TapRun{X: slot*b.lineFloats + (r.col-b.left)*line.Channels, Weights: r.weight * line.Channels})
		}
	}
	return line
}

func (c *compiler) depthwiseConv(v *convolution, phases []stencil) {
	d := newDepthwise(v.x, phases)
	d.cutBands(c.splits(d.grid.volume()))
	packed := c.allocate(d.grid[2], d.weightFloats())
	c.emit(&step{tasks: d.grid[2], scratch: v.taps * d.channels, run: func(w *worker, task int) {
		channels, dst := blockOf(task, d.channels, v.x.channels), packed.data()[task*d.weightFloats():][:d.weightFloats()]
		clear(dst)
		if bias := v.biasFrom(channels.begin); bias != nil {
			copy(dst, bias[:channels.size])
		}
		w.Transpose(w.scratch, channels.size, v.weights.data()[channels.begin*v.taps:], v.taps, v.taps, channels.size)
		v.rounding.all(w, w.scratch[:v.taps*channels.size])
		for i, t := range d.taps {
			copy(dst[(1+i)*roundUp(channels.size, lineFloats):], w.scratch[t.index*channels.size:][:channels.size])
		}
	}}, []view{packed}, v.weights, v.bias)

	weights := func(b band, _ int) []float32 { return packed.data()[b.channels.begin/d.channels*d.weightFloats():] }
	c.emit(d.step(weights, func(b band, sample int, q point) {
		for i := range d.phases {
			p := &d.phases[i]
			n := min(b.cols.size, p.count[2]-q[2])
			if n <= 0 || q[0] >= p.count[0] || q[1] >= p.count[1] {
				continue
			}
			line, first := b.arguments(p), v.y.index(sample, p.target(q))
			y, yStep := v.y.data()[first*v.y.pixel+b.channels.begin:], p.step[2]*v.y.pixel
			direct := n == line.Pixels && b.channels.size == line.Channels
			if direct {
				line.Y, line.YStep = y, yStep
			}
			b.DepthwiseConv(&line)
			v.epilogue.apply(b.worker, line.Y, line.YStep, first, p.step[2], n, b.channels)
			if !direct {
				b.copyPixels(y, yStep, line.Y, line.YStep, n)
			}
		}
	}), []view{v.y.view}, v.epilogue.with(v.x.view, packed)...)
}

// depthwiseGradWeight gives each band its own partial sums, and then adds those in order.
func (c *compiler) depthwiseGradWeight(n *ir.Node, x, dy image) view {
	d := newDepthwise(x, []stencil{forwardStencil(n.Window, dy.extent)})
	bands, taps, round := d.grid[0]*d.grid[1], ir.Size(n.Window.Size), rounding(n.Type)
	parts, result := c.allocate(d.grid[2], bands, d.weightFloats()), c.allocate(n.Shape...)
	sumsOf := func(channels block, number int) []float32 {
		return parts.data()[(channels.begin/d.channels*bands+number)*d.weightFloats():]
	}
	start := func(b band, number int) []float32 {
		sums := sumsOf(b.channels, number)[:d.weightFloats()]
		clear(sums)
		clear(b.row[b.cols.size*b.line.Channels:])
		return sums
	}
	c.emit(d.step(start, func(b band, sample int, q point) {
		line := b.arguments(&d.phases[0])
		b.copyPixels(line.Y, line.YStep, dy.at(sample, q)[b.channels.begin:], dy.pixel, b.cols.size)
		b.DepthwiseGradWeight(&line)
	}), []view{parts}, x.view, dy.view)

	c.emit(&step{tasks: d.grid[2], scratch: taps * d.channels, run: func(w *worker, task int) {
		channels := blockOf(task, d.channels, x.channels)
		sums, staged := sumsOf(channels, 0), w.scratch[:taps*channels.size]
		w.foldRows(kernel.Add, sums, bands, d.weightFloats())
		clear(staged)
		for i, t := range d.taps {
			copy(staged[t.index*channels.size:][:channels.size], sums[(1+i)*roundUp(channels.size, lineFloats):])
		}
		round.all(w, staged)
		w.Transpose(result.data()[channels.begin*taps:], taps, staged, channels.size, channels.size, taps)
	}}, []view{result, parts}, parts)
	return result
}
