package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A max pool's indices are the argmax within each window: the number of a tap, as a float.

// rowStep makes a step that visits [batch, extent...] in runs that fit a chunk,
// with scratch for five copies of a run.
func (c *compiler) rowStep(batch int, extent point, channels int, visit func(w *worker, sample int, at point, n int)) *step {
	total, run := batch*extent.volume(), max(chunkFloats/channels, 1)
	size := run * c.grain(ceilDiv(total, run), 1, chunksPerTask)
	return &step{tasks: ceilDiv(total, size), scratch: 5 * run * channels, run: func(w *worker, task int) {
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

// running gives the scratch beyond the regions of a whole run, for results that its taps add to.
func running(w *worker, n int) (a, b []float32) { return w.scratch[3*n : 4*n], w.scratch[4*n : 5*n] }

func (c *compiler) resultImage(n *ir.Node) image {
	im, _ := asImage(c.storage(n))
	return im
}

// loadPixels copies n pixels, from p on and stride apart, to dst.
func (w *worker) loadPixels(dst []float32, im *image, sample int, p point, stride, n int) {
	w.load(dst, im.channels, im.buffer, im.element(sample, p), stride*im.pixel, 1, n, im.channels)
}

func (w *worker) storePixels(im *image, sample int, p point, stride, n int, src []float32) {
	w.store(im.buffer, im.element(sample, p), stride*im.pixel, 1, src, im.channels, n, im.channels)
}

func tapNumbers(window ir.Window) []float32 {
	numbers := make([]float32, ir.Size(window.Size))
	for i := range numbers {
		numbers[i] = float32(i)
	}
	return numbers
}

func (c *compiler) maxPool(n *ir.Node) []view {
	x, y, indices := c.storedImage(n.Inputs[0]), c.resultImage(n), c.resultImage(n)
	s, numbers, channels := forwardStencil(n.Window, y.extent), tapNumbers(n.Window), x.channels
	c.emit(c.rowStep(y.batch, y.extent, channels, func(w *worker, sample int, q point, n int) {
		maxima, winners := running(w, n*channels)
		w.Fill(maxima, 0, 1, len(maxima), minusInfinity)
		clear(winners)
		for _, t := range s.taps {
			first, begin, end := x.clip(s.source(q, t), s.stride[2], n)
			if begin == end {
				continue
			}
			best, winner := maxima[begin*channels:end*channels], winners[begin*channels:end*channels]
			value, wins, number := regions(w, len(best))
			w.loadPixels(value, &x, sample, first, s.stride[2], end-begin)
			w.Fill(number, 0, 1, len(number), numbers[t.index:])
			w.Maps[kernel.Less](wins, best, value, nil)
			w.Maps[kernel.Where](winner, wins, number, winner)
			w.Maps[kernel.Max](best, best, value, nil)
		}
		w.storePixels(&y, sample, q, 1, n, maxima)
		w.storePixels(&indices, sample, q, 1, n, winners)
	}), []view{y.view, indices.view}, x.view)
	return []view{y.view, indices.view}
}

func (c *compiler) unpoolGrad(n *ir.Node) view {
	x, indices, y := c.storedImage(n.Inputs[0]), c.storedImage(n.Inputs[1]), c.resultImage(n)
	s, numbers, channels := forwardStencil(n.Window, y.extent), tapNumbers(n.Window), x.channels
	c.emit(c.rowStep(y.batch, y.extent, channels, func(w *worker, sample int, q point, n int) {
		all, winners := running(w, n*channels)
		clear(all)
		w.loadPixels(winners, &indices, sample, q, 1, n)
		for _, t := range s.taps {
			first, begin, end := x.clip(s.source(q, t), s.stride[2], n)
			if begin == end {
				continue
			}
			chosen := all[begin*channels : end*channels]
			value, won, number := regions(w, len(chosen))
			w.loadPixels(value, &x, sample, first, s.stride[2], end-begin)
			w.Fill(number, 0, 1, len(number), numbers[t.index:])
			w.Maps[kernel.Equal](won, winners[begin*channels:], number, nil)
			w.Maps[kernel.Where](chosen, won, value, chosen)
		}
		w.storePixels(&y, sample, q, 1, n, all)
	}), []view{y.view}, x.view, indices.view)
	return y.view
}

// unpool gathers rather than scatters, so that overlapping windows need no locks.
func (c *compiler) unpool(n *ir.Node) view {
	values, indices, y := c.storedImage(n.Inputs[0]), c.storedImage(n.Inputs[1]), c.resultImage(n)
	phases, numbers, channels := backwardStencils(n.Window, y.extent), tapNumbers(n.Window), y.channels
	c.emit(c.rowStep(y.batch, phases[0].count, channels, func(w *worker, sample int, q point, n int) {
		for i := range phases {
			s := &phases[i]
			n := min(n, s.count[2]-q[2])
			if n <= 0 || q[0] >= s.count[0] || q[1] >= s.count[1] {
				continue
			}
			sum, won, number := regions(w, n*channels)
			value, winners := running(w, n*channels)
			clear(sum)
			for _, t := range s.taps {
				first, begin, end := values.clip(s.source(q, t), 1, n)
				if begin == end {
					continue
				}
				part := sum[begin*channels : end*channels]
				w.Fill(number, 0, 1, len(part), numbers[t.index:])
				w.loadPixels(value, &values, sample, first, 1, end-begin)
				w.loadPixels(winners, &indices, sample, first, 1, end-begin)
				w.Maps[kernel.Equal](won[:len(part)], winners, number, nil)
				w.Maps[kernel.Gate](won[:len(part)], won, value, nil)
				w.Maps[kernel.Add](part, part, won, nil)
			}
			w.storePixels(&y, sample, s.target(q), s.step[2], n, sum)
		}
	}), []view{y.view}, values.view, indices.view)
	return y.view
}
