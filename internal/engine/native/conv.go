package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// panel is how many output channels one product computes: the widest GEMM tile.
const panel = 64

// A convolution is y = bias + Σ taps Σ channels x·weights, which covers both the
// forward pass and the data gradient. The weight of tap t from channel i to channel
// o is weights[t.index + i*inStride + o*outStride].
type convolution struct {
	x, y                image
	weights, bias       view
	inStride, outStride int
}

func (c *compiler) conv(n *ir.Node) view {
	v := &convolution{x: c.image(n.Inputs[0]), weights: c.dense(n.Inputs[1]), y: c.newImage(n.Shape)}
	if len(n.Inputs) > 2 {
		v.bias = c.dense(n.Inputs[2])
	}
	taps := ir.Size(n.Window.Size)
	v.inStride, v.outStride = taps, taps*v.x.channels
	phases := []stencil{forwardStencil(n.Window, v.y.extent)}
	if n.Op == ir.ConvGradInput {
		v.inStride, v.outStride = taps*v.y.channels, taps
		phases = backwardStencils(n.Window, v.y.extent)
	}
	if suitsWinograd(n.Window, v.x.channels, v.y.channels) {
		c.winogradConv(v, phases[0])
	} else {
		c.directConv(v, phases)
	}
	return v.y.view
}

// biasFrom returns the bias from one channel on, or nil.
func (v *convolution) biasFrom(channel int) []float32 {
	if v.bias.buffer == nil {
		return nil
	}
	return v.bias.data()[channel:]
}

// packWeights copies the weights of some taps, input channels and output channels to
// dst[tap*tapStride + (i-in.begin)*out.size + o-out.begin].
func (v *convolution) packWeights(dst []float32, tapStride int, taps []tap, in, out block) {
	weights := v.weights.data()[in.begin*v.inStride+out.begin*v.outStride:]
	for i := range in.size {
		for t, tap := range taps {
			row, from := dst[t*tapStride+i*out.size:][:out.size], i*v.inStride+tap.index
			for o := range row {
				row[o] = weights[from]
				from += v.outStride
			}
		}
	}
}

// A block is a range of channels, pixels or tiles.
type block struct{ begin, size int }

func (b block) end() int { return b.begin + b.size }

// blockOf cuts total into blocks of the given size, and returns one.
func blockOf(index, size, total int) block { return block{index * size, min(size, total-index*size)} }

// A weightGradient is Σ pixels x·dy for each tap and pair of channels. Each group of
// pixels sums into its own part, of [taps, in, out], so that tasks need no locks.
type weightGradient struct {
	x, dy  image
	parts  view
	groups int
	stencil
}

func (c *compiler) convGradWeight(n *ir.Node) view {
	g := &weightGradient{x: c.image(n.Inputs[0]), dy: c.image(n.Inputs[1])}
	g.stencil = forwardStencil(n.Window, g.dy.extent)
	in, out, taps := g.x.channels, g.dy.channels, len(g.taps)
	var s *step
	if suitsWinograd(n.Window, in, out) {
		s = g.winograd()
	} else {
		s = g.direct()
	}
	g.parts = c.allocate(g.groups, taps, in, out)
	c.emit(s, []view{g.parts}, g.x.view, g.dy.view)

	result := c.allocate(n.Shape...)
	c.emit(&step{tasks: ceilDiv(in, lineFloats), run: func(w *worker, task int) {
		g.unpack(w, result.data(), blockOf(task, lineFloats, in))
	}}, []view{result}, g.parts)
	return result
}

// split chooses the groups, given the blocks of pixels and the tasks that each group has.
// More groups keep more threads busy, but each costs a pass over the weights.
func (g *weightGradient) split(blocks, tasksPerGroup int) (blocksPerGroup int) {
	const wantedTasks, leastBlocks = 32, 4
	blocksPerGroup = max(ceilDiv(blocks, ceilDiv(wantedTasks, tasksPerGroup)), leastBlocks)
	g.groups = ceilDiv(blocks, blocksPerGroup)
	return blocksPerGroup
}

// unpack adds up the parts for some input channels, and writes them as [out, in, taps].
func (g *weightGradient) unpack(w *worker, result []float32, channels block) {
	in, out, taps := g.x.channels, g.dy.channels, len(g.taps)
	sums := g.parts.data()[channels.begin*out:]
	for group := 1; group < g.groups; group++ {
		w.Rows(kernel.AddRows, sums, in*out, sums[group*taps*in*out:], in*out, taps, channels.size*out)
	}
	for o := 0; o < out; o += lineFloats {
		for t := range taps {
			w.move(result[(o*in+channels.begin)*taps+t:], taps, in*taps, sums[t*in*out+o:], out, 1, channels.size, min(lineFloats, out-o))
		}
	}
}
