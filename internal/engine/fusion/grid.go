package fusion

import (
	"math/bits"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A grid shares a loop out among threads; see Grid in the prelude. The axes that a reduction keeps are its columns, and those
// that it passes over are its rows. A loop with no reduction has the channels as its columns.
type grid struct {
	kept, passed  axes
	columns, rows int // in vectors, along whichever has the last axis
	lanes         int // of a vector
	byRow         bool

	across, down, splits int
}

type axes struct{ sizes, strides []int }

func (g grid) tiles() int  { return ceilDiv(g.columns, g.across) }
func (g grid) blocks() int { return g.tiles() * g.splits }

// width is how many results of a reduction a thread has.
func (g grid) width() int {
	if g.byRow {
		return 1
	}
	return g.lanes
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// wantedLanes makes loads of up to 16 bytes. A short loop gains nothing from that, and compiles sooner without.
func wantedLanes(l *loop) int {
	const short, long = 1 << 11, 1 << 19
	size := ir.Size(l.shape)
	switch {
	case size <= short || l.sinks[0].kind == scatters:
		return 1
	case size >= long && slices.ContainsFunc(l.reads, func(x *ir.Node) bool { return x.Type != ir.Float32 && !l.elsewhere[x] }):
		return 8
	}
	return 4
}

func chooseGrid(l *loop) grid {
	shape, reduced, lanes := l.shape, l.axes, wantedLanes(l)
	if reduced == nil {
		size, channels := ir.Size(shape), 1
		for _, n := range shape {
			if n > 1 {
				channels = n
			}
		}
		channels *= gcd(size/channels, lanes/gcd(channels, lanes))
		shape, reduced = []int{size / channels, channels}, []int{0}
	}
	var g grid
	last := 1 // the size of the last run of axes that are all kept or all passed over
	for axis, size := range shape {
		passed, to := slices.Contains(reduced, axis), &g.kept
		if size == 1 {
			continue
		} else if passed {
			to = &g.passed
		}
		if passed != g.byRow {
			last = 1
		}
		last, g.byRow = last*size, passed
		to.sizes, to.strides = append(to.sizes, size), append(to.strides, ir.Size(shape[axis+1:]))
	}
	g.columns, g.rows, g.lanes = ir.Size(g.kept.sizes), ir.Size(g.passed.sizes), gcd(last, lanes)
	if g.byRow {
		g.rows /= g.lanes
	} else {
		g.columns /= g.lanes
	}
	g.shareOut(l.axes != nil)
	return g
}

// shareOut aims at enough blocks to fill a large GPU. A reduction has fewer, since its last block adds up what the others leave.
func (g *grid) shareOut(reduces bool) {
	const blocks, reducingBlocks, reducingAcross, leastRows = 2048, 512, 16, 4
	if g.byRow {
		g.down = min(1<<(bits.Len(uint(max(g.rows/2, 1)))-1), Threads)
		g.across = min(Threads/g.down, g.columns)
	} else {
		widest := Threads
		if reduces {
			widest = max(reducingAcross, Threads/ceilDiv(g.rows, leastRows))
		}
		g.across = ceilDiv(g.columns, ceilDiv(g.columns, widest))
		if reduces && g.rows <= Threads && g.columns >= blocks*reducingAcross {
			g.across = Threads
		}
		g.down = min(Threads/g.across, g.rows)
	}
	if reduces {
		g.splits = max(min(g.rows/(g.down*leastRows), reducingBlocks/g.tiles()), 1)
	} else {
		g.splits = min(ceilDiv(g.rows, g.down), ceilDiv(blocks, g.tiles()))
	}
}
