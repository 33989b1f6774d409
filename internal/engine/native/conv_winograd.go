package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Winograd's F(4×4, 3×3) turns a 3×3 convolution into 36 matrix products over
// tiles of 4×4 pixels, with a quarter of the multiplications. The taps along the
// depth of a volume count as further input channels.

const (
	tileSide, patchSide = 4, 6
	positions           = patchSide * patchSide
	planeTaps           = 9
	tilesPerBlock       = 24 // fills whole GEMM tiles, and its spectra fit the second-level cache
)

func suitsWinograd(w ir.Window, in, out int) bool {
	const leastChannels = 8 // below this the transforms cost more than they save
	size := toPoint(w.Size, 1)
	return size[1] == 3 && size[2] == 3 && slices.Max(w.Stride) == 1 && slices.Max(w.Dilation) == 1 &&
		min(in, out) >= leastChannels
}

// A spectrum is 36 matrices, one for each position of a transformed patch.
type spectrum struct {
	data        []float32
	row, matrix int // strides
}

// newSpectrum staggers its matrices, because a transform touches all 36 at once.
func newSpectrum(rows, cols int) spectrum {
	return spectrum{row: cols, matrix: roundUp(rows*cols, 2*lineFloats) + lineFloats}
}

func (s spectrum) floats() int { return positions * s.matrix }

// in places s at the start of memory, and returns what follows it.
func (s spectrum) in(memory []float32) (spectrum, []float32) {
	s.data = memory[:s.floats()]
	return s, memory[s.floats():]
}

// tiles presents the rows from one on as tiles.
func (s spectrum) tiles(row, col int) kernel.Tiles {
	return kernel.Tiles{Data: s.data[row*s.row+col:], Tile: s.row, Row: patchSide * s.matrix, Col: s.matrix}
}

// A tiling covers a lattice with tiles, in the order of [batch, grid...].
type tiling struct {
	grid  point
	total int
}

func newTiling(batch int, extent point) tiling {
	grid := point{extent[0], ceilDiv(extent[1], tileSide), ceilDiv(extent[2], tileSide)}
	return tiling{grid, batch * grid.volume()}
}

// patchFloats is the scratch for one patch at an image's border.
const patchFloats = positions * kernel.MaxChannels

// each visits the squares of the given side that start at offset from some tiles. Those inside
// the image come in runs; one that crosses its border comes alone, with inside false.
func (t tiling) each(im *image, tiles block, offset point, side int, visit func(sample int, at point, row, n int, inside bool)) {
	eachRun(t.grid, tiles.begin, tiles.end(), func(sample int, q point, n, done int) {
		at := point{q[0] + offset[0], q[1]*tileSide + offset[1], q[2]*tileSide + offset[2]}
		rowsInside := at[0] >= 0 && at[0] < im.extent[0] && at[1] >= 0 && at[1]+side <= im.extent[1]
		for i := 0; i < n; {
			run, inside := 1, rowsInside && at[2] >= 0 && at[2]+side <= im.extent[2]
			if inside {
				run = min(n-i, (im.extent[2]-side-at[2])/tileSide+1)
			}
			visit(sample, at, done+i, run, inside)
			i, at[2] = i+run, at[2]+run*tileSide
		}
	})
}

func (im *image) tiles(sample int, at point, channel int) kernel.Tiles {
	return kernel.Tiles{Data: im.at(sample, at)[channel:], Tile: tileSide * im.pixel, Row: im.extent[2] * im.pixel, Col: im.pixel}
}

// spread transforms some channels of some tiles into dst, from column col on. Beyond the image are zeros.
func (t tiling) spread(w *worker, transform kernel.Transform, dst spectrum, col int, im *image, offset point, tiles, channels block) {
	side, cols := patchSide, channels.size
	if transform == kernel.SpreadOutput {
		side = tileSide
	}
	patch := kernel.Tiles{Data: w.scratch[:side*side*cols], Row: side * cols, Col: cols}
	t.each(im, tiles, offset, side, func(sample int, at point, row, n int, inside bool) {
		if inside {
			w.Transform(transform, dst.tiles(row, col), im.tiles(sample, at, channels.begin), n, cols, nil)
			return
		}
		clear(patch.Data)
		for y := range side {
			if first, begin, end := im.clip(point{at[0], at[1] + y, at[2]}, 1, side); begin < end {
				w.Rows(kernel.CopyRows, patch.Data[y*patch.Row+begin*cols:], cols, im.at(sample, first)[channels.begin:], im.pixel, end-begin, cols)
			}
		}
		w.Transform(transform, dst.tiles(row, col), patch, 1, cols, nil)
	})
}

// collect transforms src back into some channels of some tiles, and adds the bias.
func (t tiling) collect(w *worker, im *image, src spectrum, tiles, channels block, bias []float32) {
	cols := channels.size
	patch := kernel.Tiles{Data: w.scratch, Row: tileSide * cols, Col: cols}
	t.each(im, tiles, point{}, tileSide, func(sample int, at point, row, n int, inside bool) {
		if inside {
			w.Transform(kernel.GatherOutput, im.tiles(sample, at, channels.begin), src.tiles(row, 0), n, cols, bias)
			return
		}
		w.Transform(kernel.GatherOutput, patch, src.tiles(row, 0), 1, cols, bias)
		for y := range min(tileSide, im.extent[1]-at[1]) {
			dst := im.at(sample, point{at[0], at[1] + y, at[2]})[channels.begin:]
			w.Rows(kernel.CopyRows, dst, im.pixel, patch.Data[y*patch.Row:], cols, min(tileSide, im.extent[2]-at[2]), cols)
		}
	})
}

func (c *compiler) winogradConv(v *convolution, s stencil) {
	in, out, planes := v.x.channels, v.y.channels, len(s.taps)/planeTaps
	k, panels := planes*in, ceilDiv(out, panel)

	layout := newSpectrum(k, min(out, panel))
	packed := c.allocate(panels, layout.floats())
	weightsOf := func(index int) spectrum {
		u, _ := layout.in(packed.data()[index*layout.floats():])
		return u
	}
	parts := ceilDiv(in, lineFloats)
	c.emit(&step{tasks: panels * parts, scratch: planeTaps * lineFloats * panel, run: func(w *worker, task int) {
		to, from := blockOf(task/parts, panel, out), blockOf(task%parts, lineFloats, in)
		taps := kernel.Tiles{Data: w.scratch, Tile: to.size, Row: 3 * from.size * to.size, Col: from.size * to.size}
		for plane := range planes {
			v.packWeights(taps.Data, taps.Col, s.taps[plane*planeTaps:][:planeTaps], from, to)
			w.Transform(kernel.SpreadWeights, weightsOf(task/parts).tiles(plane*in+from.begin, 0), taps, from.size, to.size, nil)
		}
	}}, []view{packed}, v.weights)

	const size = tilesPerBlock
	t := newTiling(v.y.batch, v.y.extent)
	inputs, outputs := newSpectrum(size, k), newSpectrum(size, min(out, panel))
	c.emit(&step{tasks: ceilDiv(t.total, size), scratch: patchFloats + inputs.floats() + outputs.floats(), run: func(w *worker, task int) {
		tiles := blockOf(task, size, t.total)
		x, rest := inputs.in(w.scratch[patchFloats:])
		y, _ := outputs.in(rest)
		for plane := range planes {
			for index := range ceilDiv(in, kernel.MaxChannels) {
				channels := blockOf(index, kernel.MaxChannels, in)
				t.spread(w, kernel.SpreadInput, x, plane*in+channels.begin, &v.x, s.taps[plane*planeTaps].offset, tiles, channels)
			}
		}
		for index := range panels {
			u, channels := weightsOf(index), blockOf(index, panel, out)
			p := kernel.Product{M: tiles.size, N: channels.size, K: k, ARow: x.row, ACol: 1, BRow: u.row, CRow: y.row}
			for i := range positions {
				p.A, p.B, p.C = x.data[i*x.matrix:], u.data[i*u.matrix:], y.data[i*y.matrix:]
				w.Gemm(&p)
			}
			t.collect(w, &v.y, y, tiles, channels, v.biasFrom(channels.begin))
		}
	}}, []view{v.y.view}, v.x.view, packed, v.bias)
}

// winograd sums over tiles in the transformed space, and transforms back once.
// A task has one group of tiles, one plane of taps and one panel of each kind of channel.
func (g *weightGradient) winograd() *step {
	const size = tilesPerBlock
	in, out, planes := g.x.channels, g.dy.channels, len(g.taps)/planeTaps
	inPanels, outPanels := ceilDiv(in, panel), ceilDiv(out, panel)
	t := newTiling(g.dy.batch, g.dy.extent)
	perGroup := g.split(ceilDiv(t.total, size), planes*inPanels*outPanels)
	inputs, outputs := newSpectrum(size, min(in, panel)), newSpectrum(size, min(out, panel))
	weights := newSpectrum(inputs.row, outputs.row)
	return &step{
		tasks:   g.groups * planes * inPanels * outPanels,
		scratch: patchFloats + inputs.floats() + outputs.floats() + weights.floats(),
		run: func(w *worker, task int) {
			group, at := point{planes, inPanels, outPanels}.split(task)
			plane, from, to := at[0], blockOf(at[1], panel, in), blockOf(at[2], panel, out)
			x, rest := inputs.in(w.scratch[patchFloats:])
			dy, rest := outputs.in(rest)
			sums, _ := weights.in(rest)
			for index := group * perGroup; index < (group+1)*perGroup && index*size < t.total; index++ {
				tiles := blockOf(index, size, t.total)
				t.spread(w, kernel.SpreadInput, x, 0, &g.x, g.taps[plane*planeTaps].offset, tiles, from)
				t.spread(w, kernel.SpreadOutput, dy, 0, &g.dy, point{}, tiles, to)
				p := kernel.Product{M: from.size, N: to.size, K: tiles.size, ARow: 1, ACol: x.row, BRow: dy.row, CRow: sums.row, StartRow: sums.row}
				for i := range positions {
					p.A, p.B, p.C = x.data[i*x.matrix:], dy.data[i*dy.matrix:], sums.data[i*sums.matrix:]
					if index > group*perGroup {
						p.Start = p.C
					}
					w.Gemm(&p)
				}
			}
			part := g.parts.data()[((group*planes+plane)*planeTaps*in+from.begin)*out+to.begin:]
			w.Transform(kernel.GatherWeights, kernel.Tiles{Data: part, Tile: out, Row: 3 * in * out, Col: in * out}, sums.tiles(0, 0), from.size, to.size, nil)
		},
	}
}
