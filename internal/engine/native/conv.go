package native

import (
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// panel is the width of a packed panel, in output channels: the widest GEMM tile, which BLIS calls NR.
const panel = 64

// A convolution is y = bias + Σ taps Σ channels x·weights, which covers both the
// forward pass and the data gradient. The weight of tap t from channel i to channel
// o is weights[t.index + i*inStride + o*outStride].
type convolution struct {
	x, y                image
	weights, bias       view
	inStride, outStride int
	taps                int      // in the kernel
	groups              int      // of the whole layer
	rounding, epilogue  epilogue // of the weights, and of y
}

func (c *compiler) conv(ch chain) view {
	n := ch[0]
	v := &convolution{x: c.operandOf(n, 0), weights: c.dense(n.Inputs[1]), rounding: rounding(n.Type), epilogue: c.epilogue(ch)}
	v.y, _ = asImage(c.destination(ch.last()))
	if len(n.Inputs) > 2 {
		v.bias = c.dense(n.Inputs[2])
	}
	v.taps, v.groups = ir.Size(n.Window.Size), n.Groups
	phases := []stencil{forwardStencil(n.Window, v.y.extent)}
	if n.Op == ir.ConvGradInput {
		phases = backwardStencils(n.Window, v.y.extent)
	}
	if runsDepthwise(n) {
		c.depthwiseConv(v, phases)
		return v.y.view
	}
	groups := mergedGroups(n.Groups, v.x.channels, v.y.channels)
	v.weights = c.mergeWeights(v.weights, n.Groups, groups)
	if suitsGroupedWinograd(n.Window, groups, v.x.channels, v.y.channels) {
		c.groupedWinogradConv(n, v, groups, planesOf(phases[0], n.Window))
	} else {
		c.interleave(groups, func(group int) { c.denseConv(n, v.group(n, group, groups), phases) })
	}
	return v.y.view
}

// operandOf is an image that a convolution or its gradient reads. No pair of bfloat16 may lie across two groups.
func (c *compiler) operandOf(n *ir.Node, input int) image {
	x := n.Inputs[input]
	if x.Shape[len(x.Shape)-1]%(2*max(n.Groups, 1)) != 0 {
		return c.image(x)
	}
	return c.storedImage(x)
}

// channelsPerTask is the input channels of a task that packs a panel of weights, or sums their gradient. It is even.
func (c *compiler) channelsPerTask(in, panels int) int {
	return roundUp(c.grain(in*panels, 4, lineFloats), 2)
}

// denseConv links every input channel to every output channel.
func (c *compiler) denseConv(n *ir.Node, v *convolution, phases []stencil) {
	if suitsWinograd(n.Window, v.x.channels) {
		c.winogradConv(v, planesOf(phases[0], n.Window))
	} else {
		c.im2colConv(v, phases, c.usesBF16(n))
	}
}

func (c *compiler) usesBF16(n *ir.Node) bool {
	return n.Type == ir.BFloat16 && c.engine.MultipliesBF16()
}

// biasFrom returns the bias from one channel on, or nil.
func (v *convolution) biasFrom(channel int) []float32 {
	if v.bias.buffer == nil {
		return nil
	}
	return v.bias.data()[channel:]
}

// stageFloats is the scratch for the weights of up to a line of input channels and a panel of outputs.
func stageFloats(in, taps int) int { return (min(in, lineFloats)*taps + lineFloats) * panel }

// stage transposes some channels' weights to dst[(i*taps + index)*out.size + o].
func (v *convolution) stage(w *worker, dst []float32, in, out block) {
	weights := v.weights.data()[in.begin*v.inStride+out.begin*v.outStride:]
	if v.inStride == v.taps {
		w.move(dst, out.size, 1, weights, 1, v.outStride, in.size*v.taps, out.size)
	}
	for i := 0; v.inStride != v.taps && i < in.size; i++ {
		// Transposing whole blocks is far quicker. The next channel overwrites the rows that are too many.
		from, rows := weights[i*v.inStride:], roundUp(v.taps, lineFloats)
		if v.taps == 1 || (out.size-1)*v.taps+rows > len(from) {
			rows = v.taps
		}
		w.move(dst[i*v.taps*out.size:], out.size, 1, from, 1, v.taps, rows, out.size)
	}
	v.rounding.all(w, dst[:in.size*v.taps*out.size])
}

// pick copies one tap of staged weights to a matrix of [in, out]. Index -1 gives zeros.
func (v *convolution) pick(w *worker, dst, staged []float32, index int, in, out block) {
	if index < 0 {
		clear(dst[:in.size*out.size])
	} else {
		w.Rows(kernel.CopyRows, dst, out.size, staged[index*out.size:], v.taps*out.size, in.size, out.size)
	}
}

// A block is a range of channels, pixels or tiles.
type block struct{ begin, size int }

func (b block) end() int { return b.begin + b.size }

// blockOf cuts total into blocks of the given size, and returns one.
func blockOf(index, size, total int) block { return block{index * size, min(size, total-index*size)} }
