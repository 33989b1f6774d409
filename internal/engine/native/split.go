package native

import "math"

// A step is cut into tasks in two ways. Cutting a sum changes its rounding, so that goes by the shapes alone. Cutting
// the results apart does not, so that goes by the threads, and costs a small machine nothing.

// wantedTasks is how many a step should get from cutting its sums.
const wantedTasks = 16

// splits is how many pieces each of some tasks needs for the threads to finish together.
func (c *compiler) splits(tasks int) int {
	threads := c.engine.threads()
	if tasks%threads == 0 {
		return 1
	}
	return ceilDiv(2*threads-1, tasks)
}

// grain is how many of some independent items a task takes: most, unless that leaves threads idle.
func (c *compiler) grain(items, least, most int) int {
	return min(max(ceilDiv(items, max(2*c.engine.threads()-2, 1)), least), most)
}

// floatsPerTask is the grain of work that only moves memory.
func (c *compiler) floatsPerTask(floats int) int {
	return c.grain(floats, leastChunksPerTask*chunkFloats, chunksPerTask*chunkFloats)
}

// A blocking is some matrices of results, and the sizes of block that a task could take, in order of preference.
type blocking struct {
	items, rows, cols int
	heights, widths   []int
	// A task also prepares its operands. That costs as much as perRow more columns would, and perCol more rows.
	perRow, perCol int
}

// blockSize chooses the one with which the threads should finish soonest.
func (c *compiler) blockSize(b blocking) (height, width int) {
	const clearGain = 0.95
	threads, least := c.engine.threads(), math.Inf(1)
	for _, w := range b.widths {
		for _, h := range b.heights {
			down, across := ceilDiv(b.rows, h), ceilDiv(b.cols, w)
			each := (min(h, b.rows) + b.perCol) * (min(w, b.cols) + b.perRow)
			total := float64(b.items) * float64(b.rows+down*b.perCol) * float64(b.cols+across*b.perRow)
			time := min(float64(ceilDiv(b.items*down*across, threads))*float64(each), total/float64(threads)+float64(each*(threads-1)/threads))
			if time < clearGain*least {
				height, width, least = h, w, time
			}
		}
	}
	return height, width
}

// wholePanels lists the widths that cut some columns into ever more blocks, from at most widest down to one panel.
func wholePanels(cols, widest int) (widths []int) {
	for pieces := ceilDiv(cols, widest); len(widths) == 0 || widths[len(widths)-1] > panel; pieces++ {
		widths = append(widths, roundUp(ceilDiv(cols, pieces), panel))
	}
	return widths
}

// panelParts are the widths at which GEMM is still efficient.
var panelParts = []int{panel, panel / 2, panel / 4}
