package native

import (
	"fmt"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
)

// A winogradConvolution is an input transform, a batched GEMM with the transformed filters, and an output transform.
// Its three schedules keep different things in the cache, but add in the same order, and so give the same bits.
type winogradConvolution struct {
	*convolution
	tiling
	planes  []plane
	in, out int
}

// transformCost is that of transforming a channel of a tile, in products with it.
const transformCost = 24

func (c *compiler) winogradConv(v *convolution, planes []plane) {
	const fewTiles, manyWeights = 4 * tilesPerBlock, 128 * 128
	s := &winogradConvolution{v, newTiling(v.y.batch, v.y.extent), planes, v.x.channels, v.y.channels}
	enoughTasks := s.total <= tilesPerBlock || 2*s.out/lineFloats >= c.engine.threads()
	if s.total <= fewTiles && len(planes)*s.in*s.out >= manyWeights && enoughTasks {
		s.byPanel(c)
	} else {
		s.byTiles(c)
	}
}

func (s *winogradConvolution) weightScratch() int {
	return stageFloats(s.in, s.taps) + planeTaps*lineFloats*panel
}

// transformFilters is the filter transform of a cache line of input channels. The rows of dst for each plane are planeRows apart.
func (s *winogradConvolution) transformFilters(w *worker, dst winogradTensor, row, planeRows int, from, to block) {
	taps := kernel.Tiles{Data: w.scratch[stageFloats(s.in, s.taps):], Tile: to.size, Row: 3 * from.size * to.size, Col: from.size * to.size}
	s.stage(w, w.scratch, from, to)
	for i := range s.planes {
		for k, index := range s.planes[i].indices {
			s.pick(w, taps.Data[k*taps.Col:], w.scratch, index, from, to)
		}
		w.Transform(kernel.FilterTransform, dst.tiles(row+i*planeRows, 0), taps, from.size, to.size, nil)
	}
}

// batchedGemm adds x·u to y at each position, or sets it, for rows × depth of x from a column and depth × cols of u from a row.
func batchedGemm(w *worker, y, x, u winogradTensor, col, row, rows, depth, cols int, adds bool) {
	p := kernel.Product{M: rows, N: cols, K: depth, ARow: x.row, ACol: 1, BRow: u.row, CRow: y.row, StartRow: y.row}
	for i := range positions {
		p.A, p.B, p.C = x.data[i*x.matrix+col:], u.data[i*u.matrix+row*u.row:], y.data[i*y.matrix:]
		if adds {
			p.Start = p.C
		}
		w.prefetch()
		w.Gemm(&p)
	}
}

// A packing is all that a layer's transformed filters depend on.
type packing struct {
	weights                                            *buffer
	groups, start, inStride, outStride, in, out, panel int
	planesAndRounding                                  string
}

// packFilters transforms all the filters, in panels of some width. Layers that share small weights, as in a recurrent network, share the result.
func (s *winogradConvolution) packFilters(c *compiler, width int) (panelOf func(int) winogradTensor, packed view) {
	const mostKept = 1 << 19 // floats: larger ones would hold much memory until their last use
	panels := ceilDiv(s.out, width)
	line := c.channelsPerTask(s.in, panels)
	layout, lines := newWinogradTensor(len(s.planes)*s.in, min(s.out, width)), ceilDiv(s.in, line)
	panelOf = func(index int) winogradTensor {
		u, _ := layout.in(packed.data()[index*layout.floats():])
		return u
	}
	key := packing{s.weights.buffer, s.groups, s.weights.start, s.inStride, s.outStride, s.in, s.out, width, fmt.Sprint(s.planes, s.rounding)}
	packed, done := c.packings[key]
	if done {
		return panelOf, packed
	}
	packed = c.allocate(panels, layout.floats())
	c.emit(&step{tasks: panels * lines, scratch: s.weightScratch(), run: func(w *worker, task int) {
		from := blockOf(task%lines, line, s.in)
		s.transformFilters(w, panelOf(task/lines), from.begin, s.in, from, blockOf(task/lines, width, s.out))
	}}, []view{packed}, s.weights)
	if packed.size <= mostKept {
		c.packings[key] = packed
	}
	return panelOf, packed
}

// byTiles transforms all the filters first. A task then takes a block of tiles through
// all or a share of them, and holds whichever is smaller: all transformed inputs, or all transformed outputs.
func (s *winogradConvolution) byTiles(c *compiler) {
	const maxDepth = 128
	size, width := c.blockSize(blocking{
		items: 1, rows: s.total, cols: s.out, perRow: transformCost, perCol: 4,
		heights: []int{tilesPerBlock, tilesPerBlock / 2, tilesPerBlock / 4}, widths: append(wholePanels(s.out, s.out), panelParts[1:]...),
	})
	panel := min(width, panel)
	k, panels := len(s.planes)*s.in, ceilDiv(s.out, panel)
	weightsOf, packed := s.packFilters(c, panel)

	blocks, perTask := ceilDiv(s.total, size), width/panel
	shares, depth, held := ceilDiv(panels, perTask), k, 1
	if k > max(s.out, maxDepth) {
		depth, held = min(s.in, maxDepth), perTask
	}
	inputs, outputs := newWinogradTensor(size, depth), newWinogradTensor(size, min(s.out, panel))
	c.emit(&step{tasks: blocks * shares, scratch: patchFloats + inputs.floats() + held*outputs.floats(), run: func(w *worker, task int) {
		tiles, share := blockOf(task%blocks, size, s.total), blockOf(task/blocks, perTask, panels)
		x, rest := inputs.in(w.scratch[patchFloats:])
		s.planPrefetch(&w.prefetcher, tiles, positions*share.size*ceilDiv(k, depth))
		for begin := 0; begin < k; {
			end := k
			if depth < k {
				end = min(begin+depth, (begin/s.in+1)*s.in)
			}
			for col := begin; col < end; {
				channels := block{col % s.in, min(end-col, s.in-col%s.in, kernel.MaxChannels)}
				s.transformInput(w, kernel.InputTransform, x, col-begin, &s.x, s.planes[col/s.in].offset, tiles, channels)
				col += channels.size
			}
			for index := share.begin; index < share.end(); index++ {
				y, _ := outputs.in(rest[index%held*outputs.floats():])
				channels := blockOf(index, panel, s.out)
				batchedGemm(w, y, x, weightsOf(index), 0, begin, tiles.size, end-begin, channels.size, begin > 0)
				if end == k {
					s.transformOutput(w, s.convolution, y, tiles, channels)
				}
			}
			begin = end
		}
	}}, []view{s.y.view}, s.epilogue.with(s.x.view, packed, s.bias)...)
}

// planPrefetch lists what the output transform and epilogue of some tiles touch, and what the next tiles read.
func (s *winogradConvolution) planPrefetch(l *prefetcher, tiles block, products int) {
	l.reset(products)
	l.add(s.tiling, &s.y, tiles, point{}, tileSide, block{0, s.out})
	for _, f := range s.epilogue {
		if operand := s.y; f.operand.buffer != nil && f.operand.strides[0] > 0 {
			operand.view, operand.pixel = f.operand, f.operand.strides[0]
			l.add(s.tiling, &operand, tiles, point{}, tileSide, block{0, s.out})
		}
	}
	l.add(s.tiling, &s.x, block{tiles.end(), tiles.size}, s.planes[len(s.planes)-1].offset, patchSide, block{0, s.in})
}

// byPanel is for deep layers, whose weights outweigh their few tiles. It transforms all the tiles
// first. A task then makes one panel of outputs, and its transformed filters never leave the cache.
func (s *winogradConvolution) byPanel(c *compiler) {
	const depth = 2 * lineFloats
	all, layout, blocks := block{0, s.total}, newWinogradTensor(s.total, len(s.planes)*s.in), ceilDiv(s.in, panel)
	inputs := c.allocate(layout.floats())
	size := c.grain(s.total*len(s.planes)*blocks, 4, s.total)
	grid := point{ceilDiv(s.total, size), len(s.planes), blocks}
	c.emit(&step{tasks: grid.volume(), scratch: patchFloats, run: func(w *worker, task int) {
		x, _ := layout.in(inputs.data())
		_, at := grid.split(task)
		tiles, channels := blockOf(at[0], size, s.total), blockOf(at[2], panel, s.in)
		s.transformInput(w, kernel.InputTransform, x, tiles.begin*x.row+at[1]*s.in+channels.begin, &s.x, s.planes[at[1]].offset, tiles, channels)
	}}, []view{inputs}, s.x.view)

	weights, outputs, spare := newWinogradTensor(depth, min(s.out, panel)), newWinogradTensor(s.total, min(s.out, panel)), max(patchFloats, s.weightScratch())
	singly := make([]winogradConvolution, len(s.planes))
	for i := range singly {
		singly[i], singly[i].planes = *s, s.planes[i:i+1]
	}
	_, width := c.blockSize(blocking{items: 1, rows: 1, cols: s.out, heights: []int{1}, widths: panelParts, perRow: 4})
	c.emit(&step{tasks: ceilDiv(s.out, width), scratch: spare + weights.floats() + outputs.floats(), run: func(w *worker, task int) {
		x, _ := layout.in(inputs.data())
		u, rest := weights.in(w.scratch[spare:])
		y, _ := outputs.in(rest)
		to := blockOf(task, width, s.out)
		for i := range singly {
			for begin := 0; begin < s.in; begin += depth {
				rows := min(depth, s.in-begin)
				for row := 0; row < rows; row += lineFloats {
					singly[i].transformFilters(w, u, row, 0, block{begin + row, min(lineFloats, rows-row)}, to)
				}
				batchedGemm(w, y, x, u, i*s.in+begin, 0, s.total, rows, to.size, i > 0 || begin > 0)
			}
		}
		s.transformOutput(w, s.convolution, y, all, to)
	}}, []view{s.y.view}, s.epilogue.with(inputs, s.weights, s.bias)...)
}

// winograd sums over tiles in the Winograd domain, and transforms back once.
// A task has one group of tiles, one plane of taps and one panel of each kind of channel, or else one bundle of channel groups.
func (g *weightGradient) winograd(c *compiler, planes []plane) *step {
	const size = tilesPerBlock
	in, out := g.result.shape[1], g.dy.channels
	outPerGroup, bundle, width := out/(g.x.channels/in), 1, panel
	if outPerGroup < out {
		bundle = bundleSize(in, outPerGroup)
		width = bundle * outPerGroup
	}
	grid, t := point{len(planes), ceilDiv(in, panel), ceilDiv(out, width)}, newTiling(g.dy.batch, g.dy.extent)
	perGroup := g.split(ceilDiv(t.total, size), grid.volume())
	height := panel
	if outPerGroup == out {
		height, width = c.blockSize(blocking{g.groups * len(planes), in, out, panelParts, panelParts, transformCost, transformCost})
		grid[1], grid[2] = ceilDiv(in, height), ceilDiv(out, width)
	}
	for _, p := range planes {
		g.slots = append(g.slots, p.indices[:]...)
	}
	inputs, outputs := newWinogradTensor(size, bundle*min(in, height)), newWinogradTensor(size, min(out, width))
	weights := newWinogradTensor(min(in, height), outputs.row)
	return &step{
		tasks:   g.groups * grid.volume(),
		scratch: patchFloats + inputs.floats() + outputs.floats() + weights.floats(),
		run: func(w *worker, task int) {
			group, at := grid.split(task)
			from, to := blockOf(at[1], height, in), blockOf(at[2], width, out)
			products := ceilDiv(to.size, outPerGroup)
			sources := block{to.begin/outPerGroup*in + from.begin, products * from.size}
			x, rest := inputs.in(w.scratch[patchFloats:])
			dy, rest := outputs.in(rest)
			sums, _ := weights.in(rest)
			for index := group * perGroup; index < (group+1)*perGroup && index*size < t.total; index++ {
				tiles := blockOf(index, size, t.total)
				t.transformInput(w, kernel.InputTransform, x, 0, &g.x, planes[at[0]].offset, tiles, sources)
				t.transformInput(w, kernel.OutputGradTransform, dy, 0, &g.dy, point{}, tiles, to)
				p := kernel.Product{M: from.size, N: to.size / products, K: tiles.size, ARow: 1, ACol: x.row, BRow: dy.row, CRow: sums.row, StartRow: sums.row}
				w.prefetcher.reset(positions)
				w.prefetcher.add(t, &g.x, block{tiles.end(), size}, planes[at[0]].offset, patchSide, sources)
				w.prefetcher.add(t, &g.dy, block{tiles.end(), size}, point{}, tileSide, to)
				for i := range positions {
					w.prefetch()
					for j := range products {
						p.A, p.B, p.C = x.data[i*x.matrix+j*p.M:], dy.data[i*dy.matrix+j*p.N:], sums.data[i*sums.matrix+j*p.N:]
						if index > group*perGroup {
							p.Start = p.C
						}
						w.Gemm(&p)
					}
				}
			}
			if g.parts.buffer == nil {
				taps := kernel.Tiles{Data: w.scratch[:patchFloats], Tile: planeTaps * to.size, Row: 3 * to.size, Col: to.size}
				w.Transform(kernel.FilterGradTransform, taps, sums.tiles(0, 0), from.size, to.size, nil)
				g.store(w, taps.Data, from, to)
				return
			}
			part := g.parts.data()[((group*len(planes)+at[0])*planeTaps*in+from.begin)*out+to.begin:]
			w.Transform(kernel.FilterGradTransform, kernel.Tiles{Data: part, Tile: out, Row: 3 * in * out, Col: in * out}, sums.tiles(0, 0), from.size, to.size, nil)
		},
	}
}
