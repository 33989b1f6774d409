package native

import "github.com/stipple-ml/stipple/internal/engine/native/kernel"

// A lookahead lists memory that a worker will soon need. Asking for a little of it before
// each small product hides the wait for memory behind arithmetic.
type lookahead struct {
	areas        [64]area
	count, next  int
	floats, left int // in the areas, and calls of fetch that are still to come
}

type area struct {
	data            []float32
	row, rows, cols int
}

// plan empties the list, for so many calls of fetch.
func (l *lookahead) plan(calls int) { l.count, l.next, l.floats, l.left = 0, 0, 0, calls }

// expect adds some channels of the squares that start at offset from some tiles.
func (l *lookahead) expect(t tiling, im *image, tiles block, offset point, side int, channels block) {
	eachRun(t.grid, tiles.begin, min(tiles.end(), t.total), func(sample int, q point, n, _ int) {
		for y := 0; y < side && l.count < len(l.areas); y++ {
			at := point{q[0] + offset[0], q[1]*tileSide + offset[1] + y, q[2]*tileSide + offset[2]}
			if first, begin, end := im.clip(at, 1, (n-1)*tileSide+side); begin < end {
				l.areas[l.count] = area{im.at(sample, first)[channels.begin:], im.pixel, end - begin, channels.size}
				l.count, l.floats = l.count+1, l.floats+(end-begin)*channels.size
			}
		}
	})
}

// fetch asks for the next share.
func (w *worker) fetch() {
	l := &w.ahead
	l.left--
	if l.left < 0 {
		return
	}
	for rest := l.floats - l.floats/(l.left+1); l.floats > rest; {
		a := &l.areas[l.next]
		rows := min(ceilDiv(l.floats-rest, a.cols), a.rows)
		w.Rows(kernel.PrefetchRows, a.data, a.row, a.data, a.row, rows, a.cols)
		l.floats, a.rows = l.floats-rows*a.cols, a.rows-rows
		if a.rows == 0 {
			l.next++
		} else {
			a.data = a.data[rows*a.row:]
		}
	}
}
