package native

import "github.com/stipple-ml/stipple/internal/engine/native/kernel"

// Direct convolution takes any window. It gathers the taps of a block of pixels
// into a matrix that stays in the cache, and multiplies that by the weights.

// pixelsPerBlock suits a matrix with rows of k floats; 24 is a whole number of any GEMM tile.
func pixelsPerBlock(k int) int { return min(max(48<<10/max(k, 1)/24, 1), 8) * 24 }

// gather returns a matrix of [pixels, taps × channels] and its row stride. It is in
// scratch unless the image already is that matrix.
func (s *stencil) gather(w *worker, scratch []float32, x *image, taps []tap, pixels block) ([]float32, int) {
	if len(taps) == 1 && taps[0].offset == (point{}) && s.count == x.extent && s.stride == (point{1, 1, 1}) {
		return x.data()[pixels.begin*x.pixel:], x.pixel
	}
	k := len(taps) * x.channels
	eachRun(s.count, pixels.begin, pixels.end(), func(sample int, q point, n, done int) {
		for i, t := range taps {
			dst := scratch[done*k+i*x.channels:]
			first, begin, end := x.clip(s.source(q, t), s.stride[2], n)
			w.Fill(dst, k, begin, x.channels, zero)
			if begin < end {
				w.Rows(kernel.CopyRows, dst[begin*k:], k, x.at(sample, first), s.stride[2]*x.pixel, end-begin, x.channels)
			}
			if end < n {
				w.Fill(dst[end*k:], k, n-end, x.channels, zero)
			}
		}
	})
	return scratch, k
}

var zero = []float32{0}

func (c *compiler) directConv(v *convolution, phases []stencil) {
	in, out := v.x.channels, v.y.channels
	starts, k, total := make([]int, len(phases)), 0, 0
	for i, s := range phases {
		starts[i] = total
		k, total = max(k, len(s.taps)*in), total+len(s.taps)*in*out
	}
	// Each phase's weights are panels of [taps × in, panel].
	packed := c.allocate(max(total, 1))
	panelOf := func(phase int, channels block) []float32 {
		return packed.data()[starts[phase]+channels.begin*len(phases[phase].taps)*in:]
	}
	panels, slices := ceilDiv(out, panel), ceilDiv(in, lineFloats)
	c.emit(&step{tasks: panels * slices, scratch: stageFloats(in, v.taps), run: func(w *worker, task int) {
		to, from := blockOf(task/slices, panel, out), blockOf(task%slices, lineFloats, in)
		v.stage(w, w.scratch, from, to)
		for i := range phases {
			for t, tap := range phases[i].taps {
				v.pick(w, panelOf(i, to)[(t*in+from.begin)*to.size:], w.scratch, tap.index, from, to)
			}
		}
	}}, []view{packed}, v.weights)

	// One task does all the phases of a block, because they write the same lines.
	size := pixelsPerBlock(k)
	c.emit(&step{
		tasks:   ceilDiv(v.y.batch*phases[0].count.volume(), size),
		scratch: size * (k + panel),
		run: func(w *worker, task int) {
			for i := range phases {
				s := &phases[i]
				pixels := blockOf(task, size, v.y.batch*s.count.volume())
				if pixels.size <= 0 {
					continue
				}
				p := kernel.Product{M: pixels.size, K: len(s.taps) * in, ACol: 1}
				p.A, p.ARow = s.gather(w, w.scratch[size*panel:], &v.x, s.taps, pixels)
				for index := range panels {
					channels := blockOf(index, panel, out)
					p.N, p.B, p.BRow, p.Start = channels.size, panelOf(i, channels), channels.size, v.biasFrom(channels.begin)
					v.multiply(w, &p, s, pixels, channels)
				}
			}
		},
	}, []view{v.y.view}, v.x.view, packed, v.bias)
}

// multiply completes a product, and puts its rows at their pixels of y.
func (v *convolution) multiply(w *worker, p *kernel.Product, s *stencil, pixels, channels block) {
	if s.count == v.y.extent && p.K > 0 {
		p.C, p.CRow = v.y.data()[pixels.begin*v.y.pixel+channels.begin:], v.y.pixel
		w.Gemm(p)
		return
	}
	p.C, p.CRow = w.scratch, channels.size
	switch {
	case p.K > 0:
		w.Gemm(p)
	case p.Start != nil:
		w.Rows(kernel.CopyRows, p.C, p.CRow, p.Start, 0, p.M, p.N)
	default:
		clear(p.C[:p.M*p.N])
	}
	eachRun(s.count, pixels.begin, pixels.end(), func(sample int, q point, n, done int) {
		w.Rows(kernel.CopyRows, v.y.at(sample, s.target(q))[channels.begin:], s.step[2]*v.y.pixel, p.C[done*p.CRow:], p.CRow, n, p.N)
	})
}

// direct multiplies the transpose of the gathered matrix by dy. A task has one
// group of pixels, a few taps and one panel.
func (g *weightGradient) direct() *step {
	const size, wantedRows = 96, 256
	in, out := g.x.channels, g.dy.channels
	for _, t := range g.taps {
		g.slots = append(g.slots, t.index)
	}
	tapsPerTask := min(max(wantedRows/in, 1), len(g.taps))
	tapBlocks, panels := ceilDiv(len(g.taps), tapsPerTask), ceilDiv(out, panel)
	total := g.dy.batch * g.count.volume()
	perGroup := g.split(ceilDiv(total, size), tapBlocks*panels)
	return &step{tasks: g.groups * tapBlocks * panels, scratch: size * tapsPerTask * in, run: func(w *worker, task int) {
		group := task / (tapBlocks * panels)
		taps, channels := blockOf(task/panels%tapBlocks, tapsPerTask, len(g.taps)), blockOf(task%panels, panel, out)
		p := kernel.Product{M: taps.size * in, N: channels.size, ARow: 1, BRow: g.dy.pixel, CRow: out, StartRow: out}
		p.C = g.parts.data()[(group*len(g.taps)+taps.begin)*in*out+channels.begin:]
		for index := group * perGroup; index < (group+1)*perGroup && index*size < total; index++ {
			pixels := blockOf(index, size, total)
			p.A, p.ACol = g.gather(w, w.scratch, &g.x, g.taps[taps.begin:taps.end()], pixels)
			p.B, p.K = g.dy.data()[pixels.begin*g.dy.pixel+channels.begin:], pixels.size
			w.Gemm(&p)
			p.Start = p.C
		}
	}}
}
