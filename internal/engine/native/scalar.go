package native

import "github.com/stipple-ml/stipple/internal/ir"

// These operations work on whole numbers, one element at a time.

const scalarsPerTask = 1 << 15

func (c *compiler) bincount(n *ir.Node) view {
	x, out := c.dense(n.Inputs[0]), c.allocate(n.Shape...)
	total := ir.Size(x.shape)
	c.emit(&step{tasks: 1, run: func(*worker, int) {
		counts := out.data()
		clear(counts)
		for _, value := range x.data()[:total] {
			if value >= 0 && value < float32(len(counts)) && value == float32(int(value)) {
				counts[int(value)]++
			}
		}
	}}, []view{out}, x)
	return out
}

func (c *compiler) random(n *ir.Node) view {
	keys, out := c.dense(n.Inputs[0]), c.allocate(n.Shape...)
	perSample, salt := ir.Size(n.Shape[1:]), n.Salt
	blocks := ceilDiv(perSample, scalarsPerTask)
	c.emit(&step{tasks: n.Shape[0] * blocks, run: func(_ *worker, task int) {
		sample, elements := task/blocks, blockOf(task%blocks, scalarsPerTask, perSample)
		key0, key1 := uint32(keys.data()[2*sample]), uint32(keys.data()[2*sample+1])
		dst := out.data()[sample*perSample+elements.begin:][:elements.size]
		for i := range dst {
			dst[i] = ir.Uniform(key0, key1, salt, uint32(elements.begin+i))
		}
	}}, []view{out}, keys)
	return out
}
