package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A point is depth, height and width. Fewer spatial axes get leading ones.
type point [3]int

func toPoint(axes []int, fill int) point {
	p := point{fill, fill, fill}
	copy(p[len(p)-len(axes):], axes)
	return p
}

func (p point) volume() int { return p[0] * p[1] * p[2] }

// split turns an index over [batch, p...] into its sample and position.
func (p point) split(index int) (sample int, at point) {
	for axis := 2; axis >= 0; axis-- {
		at[axis], index = index%p[axis], index/p[axis]
	}
	return index, at
}

// An image is a channels-last view of [batch, space..., channels] whose pixels lie evenly apart,
// which a slice of channels is too.
type image struct {
	view
	batch, channels int
	extent          point
	pixel           int // elements from one pixel to the next
}

func asImage(v view) (im image, ok bool) {
	last := len(v.shape) - 1
	im = image{view: v, batch: v.shape[0], channels: v.shape[last], extent: toPoint(v.shape[1:last], 1), pixel: v.shape[last]}
	for axis, n := range v.shape[:last] {
		if n > 1 {
			im.pixel = v.strides[axis]
		}
	}
	return im, (im.channels == 1 || v.strides[last] == 1) && v.evenlySpaced(last, im.pixel)
}

// image returns a value as an image of float32.
func (c *compiler) image(n *ir.Node) image {
	im, _ := asImage(c.widened(c.storedImage(n).view))
	return im
}

// storedImage may be narrow. It then has [image.pairs].
func (c *compiler) storedImage(n *ir.Node) image {
	im, ok := asImage(c.views[n])
	if _, paired := im.view.pairs(); !ok || im.narrow && !paired {
		im, _ = asImage(c.dense(n))
	}
	return im
}

// pairs leaves an image of float32 as it is.
func (im image) pairs() image {
	if v, ok := im.view.pairs(); ok {
		im.view, im.channels, im.pixel = v, im.channels/2, im.pixel/2
	}
	return im
}

func (c *compiler) newImage(shape []int) image {
	im, _ := asImage(c.allocate(shape...))
	return im
}

// index counts the pixels before one.
func (im *image) index(sample int, p point) int {
	return ((sample*im.extent[0]+p[0])*im.extent[1]+p[1])*im.extent[2] + p[2]
}

// element is where a pixel begins in the buffer.
func (im *image) element(sample int, p point) int { return im.start + im.index(sample, p)*im.pixel }

// at returns the data from one pixel on.
func (im *image) at(sample int, p point) []float32 { return im.buffer.data[im.element(sample, p):] }

// clip finds which of n pixels, from p on and stride apart along the width, are
// inside the image: those from begin up to end. It returns the first of them.
func (im *image) clip(p point, stride, n int) (first point, begin, end int) {
	if p[0] < 0 || p[0] >= im.extent[0] || p[1] < 0 || p[1] >= im.extent[1] || p[2] >= im.extent[2] {
		return p, 0, 0
	}
	begin = min(ceilDiv(max(-p[2], 0), stride), n)
	end = max(min(ceilDiv(im.extent[2]-p[2], stride), n), begin)
	p[2] += begin * stride
	return p, begin, end
}

// A stencil links a grid of output pixels to the input pixels that they depend on.
// Grid point q is output pixel origin + q·step, and its tap reads input pixel q·stride + offset.
type stencil struct {
	count, origin, step, stride point
	taps                        []tap // by ascending offset
}

// A tap is one position of a kernel.
type tap struct {
	offset point
	index  int // in the kernel
}

func (s *stencil) source(q point, t tap) point {
	return point{q[0]*s.stride[0] + t.offset[0], q[1]*s.stride[1] + t.offset[1], q[2]*s.stride[2] + t.offset[2]}
}

func (s *stencil) target(q point) point {
	return point{s.origin[0] + q[0]*s.step[0], s.origin[1] + q[1]*s.step[1], s.origin[2] + q[2]*s.step[2]}
}

// forwardStencil is a window as it slides over its input.
func forwardStencil(w ir.Window, out point) stencil {
	size, pad, dilation := toPoint(w.Size, 1), toPoint(w.Pad, 0), toPoint(w.Dilation, 1)
	s := stencil{count: out, step: point{1, 1, 1}, stride: toPoint(w.Stride, 1)}
	for index := range size.volume() {
		_, k := size.split(index)
		t := tap{index: index}
		for axis := range k {
			t.offset[axis] = k[axis]*dilation[axis] - pad[axis]
		}
		s.taps = append(s.taps, t)
	}
	return s
}

// backwardStencils is the transpose of a window, whose input had the given extent.
// It is the polyphase decomposition: a stride splits that input into phases, each reached by some of the taps.
func backwardStencils(w ir.Window, in point) []stencil {
	forward := forwardStencil(w, point{})
	var phases []stencil
	for phase := range forward.stride.volume() {
		s := stencil{step: forward.stride, stride: point{1, 1, 1}}
		_, s.origin = s.step.split(phase)
		for axis := range in {
			s.count[axis] = ceilDiv(in[axis]-s.origin[axis], s.step[axis])
		}
		for _, v := range slices.Backward(forward.taps) {
			t, reaches := v, true
			for axis := range in {
				distance := s.origin[axis] - t.offset[axis]
				t.offset[axis], reaches = distance/s.step[axis], reaches && distance%s.step[axis] == 0
			}
			if reaches {
				s.taps = append(s.taps, t)
			}
		}
		if s.count.volume() > 0 {
			phases = append(phases, s)
		}
	}
	return phases
}

// eachRun visits positions begin to end of [batch, extent...] in runs along the
// width. done counts the positions before the run.
func eachRun(extent point, begin, end int, visit func(sample int, at point, n, done int)) {
	for index := begin; index < end; {
		sample, at := extent.split(index)
		n := min(extent[2]-at[2], end-index)
		visit(sample, at, n, index-begin)
		index += n
	}
}
