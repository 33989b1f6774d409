package native

import "github.com/stipple-ml/stipple/internal/ir"

// A gridSampler is a bilinear grid_sample with border padding: it reads four neighbouring pixels for each position.
type gridSampler struct {
	image, positions image
	corners          []int
}

func newGridSampler(im, positions image) *gridSampler {
	right, down := min(im.extent[2]-1, 1)*im.pixel, min(im.extent[1]-1, 1)*im.extent[2]*im.pixel
	return &gridSampler{im, positions, []int{0, right, down, down + right}}
}

// locate returns the image from the first of the four pixels on, and the position's fractions.
func (s *gridSampler) locate(sample int, position []float32) (pixels []float32, right, down float32) {
	x, right := clampedCell(position[0], s.image.extent[2])
	y, down := clampedCell(position[1], s.image.extent[1])
	return s.image.at(sample, point{0, y, x}), right, down
}

// clampedCell keeps the last pixel second in its cell, with a fraction of 1.
func clampedCell(position float32, size int) (first int, fraction float32) {
	if !(position > 0) || size == 1 {
		return 0, 0
	}
	position = min(position, float32(size-1))
	first = min(int(position), size-2)
	return first, position - float32(first)
}

// step visits the positions, so many to a task, each with its number in the batch.
func (s *gridSampler) step(size int, visit func(w *worker, sample, i int, position []float32)) *step {
	perSample := s.positions.extent.volume()
	blocks := ceilDiv(perSample, size)
	return &step{tasks: s.positions.batch * blocks, scratch: len(s.corners), run: func(w *worker, task int) {
		sample, pixels, positions := task/blocks, blockOf(task%blocks, size, perSample), s.positions.data()
		for i := sample*perSample + pixels.begin; i < sample*perSample+pixels.end(); i++ {
			visit(w, sample, i, positions[i*s.positions.pixel:])
		}
	}}
}

// around returns the four pixels.
func (s *gridSampler) around(pixels []float32) (a, b, c, d []float32) {
	return pixels, pixels[s.corners[1]:], pixels[s.corners[2]:], pixels[s.corners[3]:]
}

const (
	positionsPerTask = 2048
	fewChannels      = 4 // are quicker one by one than through a kernel
)

func (c *compiler) sample(n *ir.Node) view {
	s, y := newGridSampler(c.image(n.Inputs[0]), c.image(n.Inputs[1])), c.newImage(n.Shape)
	c.emit(s.step(positionsPerTask, func(w *worker, sample, i int, position []float32) {
		pixels, right, down := s.locate(sample, position)
		out := y.data()[i*y.pixel:][:y.channels]
		if len(out) > fewChannels {
			bilinear(w.scratch, right, down)
			w.WeightedSum(out, pixels, s.corners, w.scratch)
			return
		}
		a, b, c, d := s.around(pixels)
		for k := range out {
			out[k] = (a[k]*(1-right)+b[k]*right)*(1-down) + (c[k]*(1-right)+d[k]*right)*down
		}
	}), []view{y.view}, s.image.view, s.positions.view)
	return y.view
}

// sampleGradImage has one task for each sample, since a position may write anywhere in it.
func (c *compiler) sampleGradImage(n *ir.Node) view {
	s, dy := newGridSampler(c.newImage(n.Shape), c.image(n.Inputs[1])), c.image(n.Inputs[0])
	c.clear(s.image.view)
	c.emit(s.step(dy.extent.volume(), func(w *worker, sample, i int, position []float32) {
		pixels, right, down := s.locate(sample, position)
		bilinear(w.scratch, right, down)
		w.ScatterAdd(dy.data()[i*dy.pixel:][:dy.channels], pixels, s.corners, w.scratch)
	}), []view{s.image.view}, s.image.view, s.positions.view, dy.view)
	return s.image.view
}

func (c *compiler) sampleGradPositions(n *ir.Node) view {
	s, dy, result := newGridSampler(c.image(n.Inputs[0]), c.image(n.Inputs[1])), c.image(n.Inputs[2]), c.allocate(n.Shape...)
	c.emit(s.step(positionsPerTask, func(w *worker, sample, i int, position []float32) {
		pixels, right, down := s.locate(sample, position)
		gradient, out := dy.data()[i*dy.pixel:][:dy.channels], result.data()[2*i:][:2]
		var a, b, c, d float32
		if len(gradient) > fewChannels {
			w.Dots(gradient, pixels, s.corners, w.scratch)
			a, b, c, d = w.scratch[0], w.scratch[1], w.scratch[2], w.scratch[3]
		} else {
			first, second, third, fourth := s.around(pixels)
			for k, g := range gradient {
				a, b, c, d = a+g*first[k], b+g*second[k], c+g*third[k], d+g*fourth[k]
			}
		}
		out[0], out[1] = (b-a)*(1-down)+(d-c)*down, (c-a)*(1-right)+(d-b)*right
		for axis := range out {
			if !(position[axis] > 0 && position[axis] < float32(s.image.extent[2-axis]-1)) {
				out[axis] = 0
			}
		}
	}), []view{result}, s.image.view, s.positions.view, dy.view)
	return result
}
