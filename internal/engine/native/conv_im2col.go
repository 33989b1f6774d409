package native

import "github.com/stipple-ml/stipple/internal/engine/native/kernel"

// Convolution by im2col and GEMM takes any window. It unfolds some taps of one block of pixels at a time,
// so that the matrix stays in the cache, and multiplies that by the packed weights.

// im2col returns a matrix of [pixels, taps × channels] and its row stride. It is in
// scratch unless the image already is that matrix, as for a 1×1 convolution.
func (s *stencil) im2col(w *worker, scratch []float32, x *image, taps []tap, pixels block) ([]float32, int) {
	if len(taps) == 1 && taps[0].offset == (point{}) && s.count == x.extent && s.stride == (point{1, 1, 1}) {
		return x.data()[pixels.begin*x.pixel:], x.pixel
	}
	k := len(taps) * x.channels
	eachRun(s.count, pixels.begin, pixels.end(), func(sample int, q point, n, done int) {
		for i := 0; i < len(taps); {
			// Taps that are neighbours in memory are copied as one.
			first, span := taps[i].offset, 1
			for x.pixel == x.channels && i+span < len(taps) && taps[i+span].offset == (point{first[0], first[1], first[2] + span}) {
				span++
			}
			x.copySpans(w, scratch[done*k+i*x.channels:], k, sample, s.source(q, taps[i]), s.stride[2], span, n)
			i += span
		}
	})
	return scratch, k
}

// copySpans copies n spans of pixels, from p on and stride apart along the width, to rows of dst. The padding is zeros.
func (im *image) copySpans(w *worker, dst []float32, dstRow, sample int, p point, stride, span, n int) {
	first, begin, end := im.clip(p, 1, (n-1)*stride+span)
	if begin == end {
		w.Fill(dst, dstRow, n, span*im.channels, zero)
		return
	}
	src, whole := im.at(sample, first), (end-span+stride)/stride
	for i := 0; i < n; i++ {
		from, to := max(i*stride, begin), min(i*stride+span, end)
		if to-from == span {
			w.Rows(kernel.CopyRows, dst[i*dstRow:], dstRow, src[(from-begin)*im.pixel:], stride*im.pixel, whole-i, span*im.channels)
			i = whole - 1
			continue
		}
		clear(dst[i*dstRow:][:span*im.channels])
		if from < to {
			copy(dst[i*dstRow+(from-i*stride)*im.channels:], src[(from-begin)*im.pixel:][:(to-from)*im.channels])
		}
	}
}

var zero = []float32{0}

// An im2colConvolution's task has a block of pixels and a share of the outputs. It does
// all the phases of its block, because they write the same cache lines.
type im2colConvolution struct {
	*convolution
	phases       []stencil
	stored       image // x, in pairs if it is narrow
	packed       view  // for each phase, panels of [taps × rows, panel]
	starts       []int
	bf16         bool // the operands are packed as pairs of bfloat16
	rows         int  // for each tap
	line         int  // input channels that a task packs
	tapsPerBlock int  // taps that are unfolded at once
}

func (c *compiler) im2colConv(v *convolution, phases []stencil, bf16 bool) {
	const gathered, widest = 512, 8 * panel
	in, out := v.x.channels, v.y.channels
	d := &im2colConvolution{convolution: v, phases: phases, stored: v.x.pairs(), line: c.channelsPerTask(in, ceilDiv(out, panel)), bf16: bf16 && in%2 == 0, rows: in}
	if d.bf16 {
		d.rows /= 2
	}
	taps, total := 1, 0
	for _, s := range phases {
		d.starts = append(d.starts, total)
		taps, total = max(taps, len(s.taps)), total+len(s.taps)*d.rows*out
	}
	d.tapsPerBlock, d.packed = ceilDiv(taps, ceilDiv(taps*in, gathered)), c.allocate(max(total, 1))
	c.emit(&step{tasks: ceilDiv(out, panel) * ceilDiv(in, d.line), scratch: stageFloats(in, v.taps), run: d.pack}, []view{d.packed}, v.weights)

	heights := []int{192, 96, 48, 24, 12} // whole numbers of any GEMM tile
	if d.tapsPerBlock*in >= gathered/2 {
		heights = heights[1:]
	}
	rows := v.y.batch * phases[0].count.volume()
	size, width := c.blockSize(blocking{items: 1, rows: rows, cols: out, heights: heights, widths: wholePanels(out, widest), perRow: 8, perCol: 8})
	blocks, shares := ceilDiv(rows, size), ceilDiv(out, width)
	c.emit(&step{tasks: blocks * shares, scratch: size * (width + 2*d.tapsPerBlock*in), run: func(w *worker, task int) {
		for i := range phases {
			if pixels := blockOf(task/shares, size, v.y.batch*phases[i].count.volume()); pixels.size > 0 {
				d.convolve(w, i, pixels, blockOf(task%shares, width, out))
			}
		}
	}}, []view{v.y.view}, v.epilogue.with(v.x.view, d.packed, v.bias)...)
}

// weightsOf returns a panel from one tap on.
func (d *im2colConvolution) weightsOf(phase, tap int, channels block) []float32 {
	return d.packed.data()[d.starts[phase]+(channels.begin*len(d.phases[phase].taps)+tap*channels.size)*d.rows:]
}

func (d *im2colConvolution) pack(w *worker, task int) {
	lines := ceilDiv(d.x.channels, d.line)
	to, from := blockOf(task/lines, panel, d.y.channels), blockOf(task%lines, d.line, d.x.channels)
	d.stage(w, w.scratch, from, to)
	for i := range d.phases {
		for t, tap := range d.phases[i].taps {
			if dst := d.weightsOf(i, t, to); d.bf16 {
				w.PackBF16VNNI(dst[from.begin/2*to.size:], to.size, w.scratch[tap.index*to.size:], d.taps*to.size, from.size, to.size)
			} else {
				d.pick(w, dst[from.begin*to.size:], w.scratch, tap.index, from, to)
			}
		}
	}
}

// convolve adds up its sums in y, or in scratch where y is narrow or a phase has only some of its pixels.
func (d *im2colConvolution) convolve(w *worker, phase int, pixels, share block) {
	s, y := &d.phases[phase], &d.y
	sums, row, direct := w.scratch, share.size, s.count == y.extent && !y.narrow
	if direct {
		sums, row = y.data()[pixels.begin*y.pixel+share.begin:], y.pixel
	}
	d.multiply(w, sums, row, phase, pixels, share)
	if s.count == y.extent {
		d.epilogue.apply(w, sums, row, pixels.begin, 1, pixels.size, share)
		if !direct {
			w.store(y.buffer, y.start+pixels.begin*y.pixel+share.begin, y.pixel, 1, sums, row, pixels.size, share.size)
		}
		return
	}
	eachRun(s.count, pixels.begin, pixels.end(), func(sample int, q point, n, done int) {
		first := y.index(sample, s.target(q))
		d.epilogue.apply(w, sums[done*row:], row, first, s.step[2], n, share)
		w.store(y.buffer, y.start+first*y.pixel+share.begin, s.step[2]*y.pixel, 1, sums[done*row:], row, n, share.size)
	})
}

func (d *im2colConvolution) multiply(w *worker, sums []float32, row, phase int, pixels, share block) {
	s, scratch := &d.phases[phase], w.scratch[pixels.size*share.size:]
	if bias := d.biasFrom(share.begin); len(s.taps) == 0 && bias != nil {
		w.Rows(kernel.CopyRows, sums, row, bias, 0, pixels.size, share.size)
	} else if len(s.taps) == 0 {
		w.Fill(sums, row, pixels.size, share.size, zero)
	}
	for index := range ceilDiv(len(s.taps), d.tapsPerBlock) {
		taps := blockOf(index, d.tapsPerBlock, len(s.taps))
		p := kernel.Product{M: pixels.size, K: taps.size * d.rows, ACol: 1, CRow: row}
		p.A, p.ARow = s.im2col(w, scratch, &d.stored, s.taps[taps.begin:taps.end()], pixels)
		if converted := scratch[p.M*taps.size*d.x.channels:]; d.bf16 && !d.x.narrow {
			w.PackBF16(converted, p.K, p.A, p.ARow, p.M, 2*p.K)
			p.A, p.ARow = converted, p.K
		} else if !d.bf16 && d.x.narrow {
			w.Widen(converted, p.K, kernel.AsBF16(p.A), 2*p.ARow, p.M, p.K)
			p.A, p.ARow = converted, p.K
		}
		for begin := share.begin; begin < share.end(); begin += panel {
			channels := blockOf(begin/panel, panel, d.y.channels)
			p.N, p.B, p.BRow, p.C = channels.size, d.weightsOf(phase, taps.begin, channels), channels.size, sums[begin-share.begin:]
			p.Start = d.biasFrom(begin)
			if index > 0 {
				p.Start, p.StartRow = p.C, row
			}
			w.gemm(&p, d.bf16)
		}
	}
}

func (w *worker) gemm(p *kernel.Product, bf16 bool) {
	if bf16 {
		w.GemmBF16(p)
	} else {
		w.Gemm(p)
	}
}

// im2colGemm multiplies the transpose of the im2col matrix by dy. A task has one
// group of pixels, a few taps and one panel.
func (g *weightGradient) im2colGemm(c *compiler, bf16 bool) *step {
	const size, wantedRows = 96, 256
	in, out := g.x.channels, g.dy.channels
	for _, t := range g.taps {
		g.slots = append(g.slots, t.index)
	}
	tapsPerTask := min(max(wantedRows/in, 1), len(g.taps))
	total := g.dy.batch * g.count.volume()
	perGroup := g.split(ceilDiv(total, size), ceilDiv(len(g.taps), tapsPerTask)*ceilDiv(out, panel))
	heights := []int{tapsPerTask * in, ceilDiv(tapsPerTask, 2) * in, ceilDiv(tapsPerTask, 4) * in}
	height, width := c.blockSize(blocking{g.groups, len(g.taps) * in, out, heights, panelParts, 8, 8})
	tapBlocks, panels, gathered, x := ceilDiv(len(g.taps)*in, height), ceilDiv(out, width), size*height, g.x.pairs()
	return &step{tasks: g.groups * tapBlocks * panels, scratch: 2 * (gathered + size*panel), run: func(w *worker, task int) {
		group := task / (tapBlocks * panels)
		taps, channels := blockOf(task/panels%tapBlocks, height/in, len(g.taps)), blockOf(task%panels, width, out)
		a, b, wide := w.scratch[gathered:], w.scratch[2*gathered:], w.scratch[2*gathered+size*panel:]
		p := kernel.Product{M: taps.size * in, N: channels.size, ARow: 1, CRow: out, StartRow: out}
		p.C = g.parts.data()[(group*len(g.taps)+taps.begin)*in*out+channels.begin:]
		for index := group * perGroup; index < (group+1)*perGroup && index*size < total; index++ {
			pixels := blockOf(index, size, total)
			p.K = pixels.size
			if g.x.narrow {
				pairs, row := g.im2col(w, a, &x, g.taps[taps.begin:taps.end()], pixels)
				p.A, p.ACol = w.scratch, p.M
				w.Widen(p.A, p.ACol, kernel.AsBF16(pairs), 2*row, p.K, p.M)
			} else {
				p.A, p.ACol = g.im2col(w, w.scratch, &x, g.taps[taps.begin:taps.end()], pixels)
			}
			if first := g.dy.start + pixels.begin*g.dy.pixel + channels.begin; g.dy.narrow {
				p.B, p.BRow = wide, p.N
				w.load(p.B, p.BRow, g.dy.buffer, first, g.dy.pixel, 1, p.K, p.N)
			} else {
				p.B, p.BRow = g.dy.buffer.data[first:], g.dy.pixel
			}
			if bf16 {
				w.PackBF16VNNI(a, p.M, p.A, p.ACol, p.K, p.M)
				w.PackBF16VNNI(b, p.N, p.B, p.BRow, p.K, p.N)
				p.A, p.ACol, p.B, p.BRow, p.K = a, p.M, b, p.N, ceilDiv(p.K, 2)
			}
			w.gemm(&p, bf16)
			p.Start = p.C
		}
	}}
}
