package native

import "github.com/stipple-ml/stipple/internal/ir"

// A gridSampler is a bilinear grid_sample with border padding: it reads four neighbouring pixels for each position.
type gridSampler struct {
	image, positions image
	corners          []int
	row, sample      int // strides in the image
}

func newGridSampler(im, positions image) *gridSampler {
	right, down := min(im.extent[2]-1, 1)*im.pixel, min(im.extent[1]-1, 1)*im.extent[2]*im.pixel
	return &gridSampler{im, positions, []int{0, right, down, down + right}, im.extent[2] * im.pixel, im.extent.volume() * im.pixel}
}

// locate returns the image from the first of the four pixels on, and the position's fractions.
func (s *gridSampler) locate(sample int, position []float32) (pixels []float32, right, down float32) {
	x, right := clampedCell(position[0], s.image.extent[2])
	y, down := clampedCell(position[1], s.image.extent[1])
	return s.image.buffer.data[s.image.start+sample*s.sample+y*s.row+x*s.image.pixel:], right, down
}

// clampedCell keeps the last pixel second in its cell, with a fraction of 1.
func clampedCell(position float32, size int) (first int, fraction float32) {
	if !(position > 0) || size == 1 {
		return 0, 0
	}
	if last := float32(size - 1); position > last { // min would check for NaN again
		position = last
	}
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

const fewChannels = 4 // are quicker one by one than through a kernel

func (c *compiler) positionsPerTask(positions *ir.Node) int {
	return c.grain(ir.Size(positions.Shape)/2, 256, 2048)
}

func (c *compiler) sample(n *ir.Node) view {
	s, y := newGridSampler(c.image(n.Inputs[0]), c.image(n.Inputs[1])), c.newImage(n.Shape)
	c.emit(s.step(c.positionsPerTask(n.Inputs[1]), func(w *worker, sample, i int, position []float32) {
		pixels, right, down := s.locate(sample, position)
		out := y.buffer.data[i*y.pixel:][:y.channels]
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

// sampleGradImage gives each task a band of rows to write, and has it look through all the positions, so every element is summed in their order.
func (c *compiler) sampleGradImage(n *ir.Node) view {
	const mostBands = 8
	s, dy := newGridSampler(c.newImage(n.Shape), c.image(n.Inputs[1])), c.image(n.Inputs[0])
	height, perSample := s.image.extent[1], dy.extent.volume()
	size := ceilDiv(height, min(c.splits(dy.batch), mostBands))
	bands := ceilDiv(height, size)
	c.emit(&step{tasks: dy.batch * bands, scratch: len(s.corners), run: func(w *worker, task int) {
		sample, band := task/bands, blockOf(task%bands, size, height)
		clear(s.image.at(sample, point{0, band.begin, 0})[:band.size*s.image.extent[2]*s.image.pixel])
		for i := sample * perSample; i < (sample+1)*perSample; i++ {
			position := s.positions.data()[i*s.positions.pixel:]
			top, _ := clampedCell(position[1], height)
			if top+1 < band.begin || top >= band.end() {
				continue
			}
			pixels, right, down := s.locate(sample, position)
			bilinear(w.scratch, right, down)
			first, end := 2*count(top < band.begin), 4-2*count(top+1 == band.end() && height > 1)
			w.ScatterAdd(dy.data()[i*dy.pixel:][:dy.channels], pixels, s.corners[first:end], w.scratch[first:])
		}
	}}, []view{s.image.view}, s.positions.view, dy.view)
	return s.image.view
}

func (c *compiler) sampleGradPositions(n *ir.Node) view {
	s, dy, result := newGridSampler(c.image(n.Inputs[0]), c.image(n.Inputs[1])), c.image(n.Inputs[2]), c.allocate(n.Shape...)
	c.emit(s.step(c.positionsPerTask(n.Inputs[1]), func(w *worker, sample, i int, position []float32) {
		pixels, right, down := s.locate(sample, position)
		gradient, out := dy.buffer.data[dy.start+i*dy.pixel:][:dy.channels], result.buffer.data[2*i:][:2]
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
