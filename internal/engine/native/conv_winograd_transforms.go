package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// Winograd's F(4×4, 3×3) turns a 3×3 convolution into 36 GEMMs over
// tiles of 4×4 pixels, with a quarter of the multiplications. A larger window is cut
// into planes of 3×3 taps, as is the depth of a volume's, and those count as further input channels.

const (
	tileSide, patchSide = 4, 6
	positions           = patchSide * patchSide
	planeTaps           = 9
	tilesPerBlock       = 24 // fills whole GEMM tiles, and once transformed fits the L2 cache
)

func suitsWinograd(w ir.Window, in int) bool {
	const leastChannels = 8 // below this the transforms cost more than they save
	size := toPoint(w.Size, 1)
	fills := func(taps int) bool { return taps == 3 || taps >= 5 } // four taps would pay for six
	return fills(size[1]) && fills(size[2]) && slices.Max(w.Stride) == 1 && slices.Max(w.Dilation) == 1 && in >= leastChannels
}

// A plane is a 3×3 sub-filter: the taps from an offset on, each with its index in the kernel, or -1 beyond its edge.
type plane struct {
	offset  point
	indices [planeTaps]int
}

func planesOf(s stencil, w ir.Window) (planes []plane) {
	size := toPoint(w.Size, 1)
	for i, first := range s.taps {
		if _, at := size.split(i); at[1]%3 == 0 && at[2]%3 == 0 {
			p := plane{offset: first.offset}
			for k := range p.indices {
				p.indices[k] = -1
				if at[1]+k/3 < size[1] && at[2]+k%3 < size[2] {
					p.indices[k] = s.taps[i+k/3*size[2]+k%3].index
				}
			}
			planes = append(planes, p)
		}
	}
	return planes
}

// A winogradTensor holds transformed tiles or filters: 36 matrices, one for each position of a 6×6 patch.
type winogradTensor struct {
	data        []float32
	row, matrix int // strides
}

// newWinogradTensor pads its matrices against cache conflicts, because a transform touches all 36 at once.
func newWinogradTensor(rows, cols int) winogradTensor {
	return winogradTensor{row: cols, matrix: roundUp(rows*cols, 2*lineFloats) + lineFloats}
}

func (s winogradTensor) floats() int { return positions * s.matrix }

// in places s at the start of memory, and returns what follows it.
func (s winogradTensor) in(memory []float32) (winogradTensor, []float32) {
	s.data = memory[:s.floats()]
	return s, memory[s.floats():]
}

// tiles presents the rows from one on as tiles.
func (s winogradTensor) tiles(row, col int) kernel.Tiles {
	return kernel.Tiles{Data: s.data[row*s.row+col:], Tile: s.row, Row: patchSide * s.matrix, Col: s.matrix}
}

// A tiling covers an image with output tiles, in the order of [batch, grid...].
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

// each visits the squares of the given side that start at offset from some tiles. They come in
// runs, but one that crosses the left or right border comes alone. Those that cross no border are inside.
func (t tiling) each(im *image, tiles block, offset point, side int, visit func(sample int, at point, row, n int, inside bool)) {
	eachRun(t.grid, tiles.begin, tiles.end(), func(sample int, q point, n, done int) {
		at := point{q[0] + offset[0], q[1]*tileSide + offset[1], q[2]*tileSide + offset[2]}
		rowsInside := at[0] >= 0 && at[0] < im.extent[0] && at[1] >= 0 && at[1]+side <= im.extent[1]
		for i := 0; i < n; {
			run, colsInside := 1, at[2] >= 0 && at[2]+side <= im.extent[2]
			if colsInside {
				run = min(n-i, (im.extent[2]-side-at[2])/tileSide+1)
			}
			visit(sample, at, done+i, run, rowsInside && colsInside)
			i, at[2] = i+run, at[2]+run*tileSide
		}
	})
}

func (im *image) tiles(data []float32) kernel.Tiles {
	return kernel.Tiles{Data: data, Tile: tileSide * im.pixel, Row: im.extent[2] * im.pixel, Col: im.pixel}
}

// transformInput is the input transform of some channels of some tiles, or for a weight gradient that of dy.
// It writes dst from column col on. The padding is zeros.
func (t tiling) transformInput(w *worker, transform kernel.Transform, dst winogradTensor, col int, im *image, offset point, tiles, channels block) {
	side, src := patchSide, kernel.ImageTiles{Tiles: im.tiles(im.buffer.data), BF16: im.narrow}
	if transform == kernel.OutputGradTransform {
		side = tileSide
	}
	within := func(at, size int) (begin, end int) { return min(max(-at, 0), side), min(max(size-at, 0), side) }
	t.each(im, tiles, offset, side, func(sample int, at point, row, n int, _ bool) {
		src.First = im.element(sample, at) + channels.begin
		src.Top, src.Bottom = within(at[1], im.extent[1])
		src.Left, src.Right = within(at[2], im.extent[2])
		if at[0] < 0 || at[0] >= im.extent[0] {
			src.Bottom = src.Top
		}
		w.TransformImage(transform, dst.tiles(row, col), &src, n, channels.size, w.scratch)
	})
}

// transformOutput is the output transform of src into some channels of some tiles, and then their epilogue.
func (t tiling) transformOutput(w *worker, v *convolution, src winogradTensor, tiles, channels block) {
	im, bias, cols := &v.y, v.biasFrom(channels.begin), channels.size
	t.each(im, tiles, point{}, tileSide, func(sample int, at point, row, n int, inside bool) {
		if inside && !im.narrow {
			out := im.tiles(im.at(sample, at)[channels.begin:])
			w.Transform(kernel.OutputTransform, out, src.tiles(row, 0), n, cols, bias)
			for y := range tileSide {
				v.epilogue.apply(w, out.Data[y*out.Row:], im.pixel, im.index(sample, at)+y*im.extent[2], 1, n*tileSide, channels)
			}
			return
		}
		// The others pass through the L1 cache, a few at a time.
		for most := max(4*panel/cols, 1); n > 0; row, n, at[2] = row+most, n-most, at[2]+most*tileSide {
			run := min(n, most)
			out, pixels := kernel.Tiles{Data: w.scratch, Tile: tileSide * cols, Row: run * tileSide * cols, Col: cols}, min(run*tileSide, im.extent[2]-at[2])
			w.Transform(kernel.OutputTransform, out, src.tiles(row, 0), run, cols, bias)
			for y := range min(tileSide, im.extent[1]-at[1]) {
				first := im.index(sample, at) + y*im.extent[2]
				v.epilogue.apply(w, out.Data[y*out.Row:], cols, first, 1, pixels, channels)
				w.store(im.buffer, im.start+first*im.pixel+channels.begin, im.pixel, 1, out.Data[y*out.Row:], cols, pixels, cols)
			}
		}
	})
}
