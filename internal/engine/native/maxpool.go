package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A max pool's indices are the argmax within each window: the number of a tap, as a float.

// rowStep makes a step that visits [batch, extent...] in runs that fit a chunk,
// with scratch for three copies of a run.
func rowStep(batch int, extent point, channels int, visit func(w *worker, sample int, at point, n int)) *step {
	total, run := batch*extent.volume(), max(chunkFloats/channels, 1)
	size := run * chunksPerTask
	return &step{tasks: ceilDiv(total, size), scratch: 3 * run * channels, run: func(w *worker, task int) {
		pixels := blockOf(task, size, total)
		eachRun(extent, pixels.begin, pixels.end(), func(sample int, at point, n, _ int) {
			for done := 0; done < n; done += run {
				visit(w, sample, point{at[0], at[1], at[2] + done}, min(run, n-done))
			}
		})
	}}
}

func regions(w *worker, n int) (a, b, c []float32) {
	return w.scratch[:n], w.scratch[n : 2*n], w.scratch[2*n : 3*n]
}

func tapNumbers(window ir.Window) []float32 {
	numbers := make([]float32, ir.Size(window.Size))
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return numbers
}

func (c *compiler) maxPool(n *ir.Node) []view {
	x, y, indices := c.image(n.Inputs[0]), c.newImage(n.Shape), c.newImage(n.Shape)
	s, numbers, channels := forwardStencil(n.Window, y.extent), tapNumbers(n.Window), x.channels
	c.emit(rowStep(y.batch, y.extent, channels, func(w *worker, sample int, q point, n int) {
		w.Fill(y.at(sample, q), 0, 1, n*channels, minusInfinity)
		clear(indices.at(sample, q)[:n*channels])
		for _, t := range s.taps {
			first, begin, end := x.clip(s.source(q, t), s.stride[2], n)
			if begin == end {
				continue
			}
			best, winner := y.at(sample, q)[begin*channels:end*channels], indices.at(sample, q)[begin*channels:end*channels]
			value, wins, number := regions(w, len(best))
			w.Rows(kernel.CopyRows, value, channels, x.at(sample, first), s.stride[2]*x.pixel, end-begin, channels)
			w.Fill(number, 0, 1, len(number), numbers[t.index:])
			w.Maps[kernel.Less](wins, best, value, nil)
			w.Maps[kernel.Where](winner, wins, number, winner)
			w.Maps[kernel.Max](best, best, value, nil)
		}
	}), []view{y.view, indices.view}, x.view)
	return []view{y.view, indices.view}
}

func (c *compiler) unpoolGrad(n *ir.Node) view {
	x, indices, y := c.image(n.Inputs[0]), c.image(n.Inputs[1]), c.newImage(n.Shape)
	s, numbers, channels := forwardStencil(n.Window, y.extent), tapNumbers(n.Window), x.channels
	c.emit(rowStep(y.batch, y.extent, channels, func(w *worker, sample int, q point, n int) {
		clear(y.at(sample, q)[:n*channels])
		for _, t := range s.taps {
			first, begin, end := x.clip(s.source(q, t), s.stride[2], n)
			if begin == end {
				continue
			}
			chosen := y.at(sample, q)[begin*channels : end*channels]
			value, won, number := regions(w, len(chosen))
			w.Rows(kernel.CopyRows, value, channels, x.at(sample, first), s.stride[2]*x.pixel, end-begin, channels)
			w.Fill(number, 0, 1, len(number), numbers[t.index:])
			w.Maps[kernel.Equal](won, indices.at(sample, q)[begin*channels:], number, nil)
			w.Maps[kernel.Where](chosen, won, value, chosen)
		}
	}), []view{y.view}, x.view, indices.view)
	return y.view
}

// unpool gathers rather than scatters, so that overlapping windows need no locks.
func (c *compiler) unpool(n *ir.Node) view {
	values, _ := asImage(c.dense(n.Inputs[0]))
	indices, y := c.image(n.Inputs[1]), c.newImage(n.Shape)
	phases, numbers, channels := backwardStencils(n.Window, y.extent), tapNumbers(n.Window), y.channels
	c.emit(rowStep(y.batch, phases[0].count, channels, func(w *worker, sample int, q point, n int) {
		for i := range phases {
			s := &phases[i]
			n := min(n, s.count[2]-q[2])
			if n <= 0 || q[0] >= s.count[0] || q[1] >= s.count[1] {
				continue
			}
			sum, won, number := regions(w, n*channels)
			clear(sum)
			for _, t := range s.taps {
				first, begin, end := values.clip(s.source(q, t), 1, n)
				if begin == end {
					continue
				}
				part := sum[begin*channels : end*channels]
				w.Fill(number, 0, 1, len(part), numbers[t.index:])
				w.Maps[kernel.Equal](won[:len(part)], indices.at(sample, first), number, nil)
				w.Maps[kernel.Gate](won[:len(part)], won, values.at(sample, first), nil)
				w.Maps[kernel.Add](part, part, won, nil)
			}
			w.Rows(kernel.CopyRows, y.at(sample, s.target(q)), s.step[2]*y.pixel, sum, channels, n, channels)
		}
	}), []view{y.view}, values.view, indices.view)
	return y.view
}
