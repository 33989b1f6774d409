package native

import "github.com/stipple-ml/stipple/internal/engine/native/kernel"

// A prefetcher lists memory that a worker will soon need, for software prefetching. Asking for a little
// of it before each small GEMM hides the latency of memory behind arithmetic.
type prefetcher struct {
	areas        [64]area
	count, next  int
	floats, left int // in the areas, and calls of prefetch that are still to come
}

type area struct {
	data            []float32
	row, rows, cols int
}

// reset empties the list, for so many calls of prefetch.
func (l *prefetcher) reset(calls int) { l.count, l.next, l.floats, l.left = 0, 0, 0, calls }

// add adds some channels of the squares that start at offset from some tiles.
func (l *prefetcher) add(t tiling, im *image, tiles block, offset point, side int, channels block) {
	eachRun(t.grid, tiles.begin, min(tiles.end(), t.total), func(sample int, q point, n, _ int) {
		for y := 0; y < side && l.count < len(l.areas); y++ {
			at := point{q[0] + offset[0], q[1]*tileSide + offset[1] + y, q[2]*tileSide + offset[2]}
			if first, begin, end := im.clip(at, 1, (n-1)*tileSide+side); begin < end {
				half := count(im.narrow)
				a := area{im.buffer.data[(im.element(sample, first)+channels.begin)>>half:], im.pixel >> half, end - begin, max(channels.size>>half, 1)}
				if a.row == a.cols && a.cols < lineFloats { // less than a line would not be fetched
					a = area{a.data, lineFloats, a.rows * a.cols / lineFloats, lineFloats}
				}
				l.areas[l.count] = a
				l.count, l.floats = l.count+count(a.rows > 0), l.floats+a.rows*a.cols
			}
		}
	})
}

// prefetch asks for the next share.
func (w *worker) prefetch() {
	l := &w.prefetcher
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
