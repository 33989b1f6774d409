package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

func clampedRow(index float32, rows int) int {
	if !(index > 0) {
		return 0
	}
	return int(min(float64(index), float64(rows-1)))
}

func (c *compiler) gather(n *ir.Node) view {
	table, indices, y := c.dense(n.Inputs[0]), c.dense(n.Inputs[1]), c.allocate(n.Shape...)
	total, width := ir.Size(indices.shape), ir.Size(table.shape[1:])
	size := ceilDiv(scalarsPerTask, width)
	c.emit(&step{tasks: ceilDiv(total, size), run: func(_ *worker, task int) {
		rows := blockOf(task, size, total)
		for i := rows.begin; i < rows.end(); i++ {
			copy(y.data()[i*width:][:width], table.data()[clampedRow(indices.data()[i], table.shape[0])*width:])
		}
	}}, []view{y}, table, indices)
	return y
}

// scatterAdd gives each task some columns of every row, since an index may name any row.
func (c *compiler) scatterAdd(n *ir.Node) view {
	const size = 2 * panel
	values, indices, table := c.dense(n.Inputs[0]), c.dense(n.Inputs[1]), c.allocate(n.Shape...)
	total, rows, width := ir.Size(indices.shape), n.Shape[0], ir.Size(n.Shape[1:])
	c.emit(&step{tasks: ceilDiv(width, size), run: func(w *worker, task int) {
		cols := blockOf(task, size, width)
		dst, src := table.data()[cols.begin:], values.data()[cols.begin:]
		w.Fill(dst, width, rows, cols.size, zero)
		for i, index := range indices.data()[:total] {
			w.Rows(kernel.AddRows, dst[clampedRow(index, rows)*width:], 0, src[i*width:], 0, 1, cols.size)
		}
	}}, []view{table}, values, indices)
	return table
}
