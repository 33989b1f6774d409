package onnx

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

func (t *translator) matMul(n *ir.Node) value {
	operand := func(x *ir.Node, transposed bool) string {
		order := natural(len(x.Shape))
		if transposed {
			slices.Reverse(order[len(order)-2:])
		}
		return t.as(x, order)
	}
	y := t.op("MatMul", operand(n.Inputs[0], n.TransposeA), operand(n.Inputs[1], n.TransposeB))
	if len(n.Inputs) > 2 {
		y = t.op("Add", y, t.natural(n.Inputs[2]))
	}
	return value{y, natural(len(n.Shape))}
}

// attention is spelt out, since ONNX has no operator for it in this version.
func (t *translator) attention(n *ir.Node) value {
	// byHead rearranges [batch, tokens..., heads, width], with the tokens as one axis.
	byHead := func(x *ir.Node, order ...int) string {
		shape := t.shapes[x]
		if len(shape) == len(order) {
			return t.as(x, order)
		}
		last := len(shape) - 1
		tokens := t.reshape(t.natural(x), shape[0], t.product(shape[1:last-1]...), shape[last-1], shape[last])
		return t.op("Transpose", tokens, attribute{"perm", order})
	}
	headsFirst := []int{0, 2, 1, 3}
	q := byHead(n.Inputs[0], headsFirst...)
	k := byHead(n.Inputs[1], 0, 2, 3, 1)
	v := byHead(n.Inputs[2], headsFirst...)
	y := t.op("MatMul", t.op("Softmax", t.op("MatMul", t.op("Mul", q, t.scalar(n.Scale)), k)), v)
	if len(n.Shape) == len(headsFirst) {
		return value{y, headsFirst}
	}
	return value{t.reshape(t.op("Transpose", y, attribute{"perm", headsFirst}), t.shapes[n]...), natural(len(n.Shape))}
}

// window gives the first arguments of an operator that slides over a node's first input.
// Ceil mode becomes more padding at the end, since runtimes disagree on its last window.
func (t *translator) window(n *ir.Node) []any {
	w, after := n.Window, padsAfter(n.Window)
	args := []any{t.image(n.Inputs[0]), attribute{"kernel_shape", w.Size}, attribute{"strides", w.Stride}}
	for i, size := range w.Size {
		if w.Ceil && after[i] >= size { // only a dilated pool; ONNX Runtime refuses so much padding
			after, args = w.Pad, append(args, attribute{"ceil_mode", 1})
		}
	}
	args = append(args, attribute{"pads", slices.Concat(w.Pad, after)})
	if slices.Max(w.Dilation) > 1 {
		args = append(args, attribute{"dilations", w.Dilation})
	}
	return args
}

func padsAfter(w ir.Window) (pads []int) {
	for axis := range w.Size {
		pads = append(pads, w.PadAfter(axis))
	}
	return pads
}

func convolution(kind string) translation {
	return func(t *translator, n *ir.Node) value {
		args := t.window(n)
		for _, x := range n.Inputs[1:] {
			args = append(args, t.natural(x))
		}
		if n.Groups > 1 {
			args = append(args, attribute{"group", n.Groups})
		}
		if n.Op == ir.ConvGradInput {
			args = append(args, attribute{"output_padding", t.outputPadding(n)})
		}
		return value{t.op(kind, args...), channelsFirst(len(n.Shape))}
	}
}

// outputPadding is the pixels beyond the last window of a transposed convolution.
func (t *translator) outputPadding(n *ir.Node) (pixels []int) {
	w := n.Window
	for i, size := range w.Size {
		lastStart := t.shapes[n.Inputs[0]][i+1].plus(-1).with("Mul", t.one.number(w.Stride[i]))
		covered := lastStart.plus(w.Dilation[i]*(size-1) + 1 - 2*w.Pad[i])
		rest := t.shapes[n][i+1].with("Sub", covered)
		if !rest.constant() {
			fail(n, "the padding of a transposed convolution depends on the size")
		}
		pixels = append(pixels, rest.at[0])
	}
	return pixels
}

func (t *translator) avgPool(n *ir.Node) value {
	if w := n.Window; w.Ceil && !n.ExcludePadding { // the padding counts, but not what hangs over it
		padded := t.op("Pad", t.image(n.Inputs[0]), t.ints(slices.Concat([]int{0, 0}, w.Pad, []int{0, 0}, w.Pad)...))
		pads := make([]int, len(w.Pad))
		for axis, pad := range w.Pad {
			pads = append(pads, w.PadAfter(axis)-pad)
		}
		y := t.op("AveragePool", padded, attribute{"kernel_shape", w.Size}, attribute{"strides", w.Stride}, attribute{"pads", pads})
		return value{y, channelsFirst(len(n.Shape))}
	}
	counted := attribute{"count_include_pad", 1}
	if n.ExcludePadding {
		counted = attribute{"count_include_pad", 0}
	}
	return value{t.op("AveragePool", append(t.window(n), counted)...), channelsFirst(len(n.Shape))}
}

// pooled gives a max pool's values and, only if something needs them, their indices.
func (t *translator) pooled(n *ir.Node) []string {
	results := 1
	if slices.ContainsFunc(t.nodes, func(p *ir.Node) bool { return p.Op == ir.Pick && p.Output == 1 && p.Inputs[0] == n }) {
		results = 2
	}
	return t.results(results, "MaxPool", t.window(n)...)
}

func (t *translator) maxPool(n *ir.Node) value {
	return value{t.pooled(n)[0], channelsFirst(len(n.Shape))}
}

// unpool is not MaxUnpool, which does not add where windows overlap.
func (t *translator) unpool(n *ir.Node) value {
	order := channelsFirst(len(n.Shape))
	indices := t.pooled(n.Inputs[1].Inputs[0])[1]
	sums := t.addAt(t.product(t.shapes[n]...), t.flat(indices), t.flat(t.image(n.Inputs[0])))
	return value{t.reshape(sums, pick(t.shapes[n], order)...), order}
}

// evalBatchNorm recovers the arguments of nn.BatchNorm from what it traces in eval mode:
//
//	x·gain + (shift - mean·gain), where gain = scale / √(variance + ε)
func (t *translator) evalBatchNorm(n *ir.Node) value {
	gain, offset := n.Inputs[1], n.Inputs[2]
	sum := gain.Inputs[1].Inputs[0]
	return t.normalise(n.Inputs[0], gain.Inputs[0], offset.Inputs[0],
		t.natural(offset.Inputs[1].Inputs[0]), t.natural(sum.Inputs[0]), float64(sum.Inputs[1].Values[0]))
}

func (t *translator) normalise(x, scale, shift *ir.Node, mean, variance string, epsilon float64) value {
	y := t.op("BatchNormalization", t.image(x), t.natural(scale), t.natural(shift), mean, variance, attribute{"epsilon", epsilon})
	return value{y, channelsFirst(len(x.Shape))}
}

// moments gives each channel's mean and biased variance.
func (t *translator) moments(n *ir.Node) (mean, variance string) {
	x := t.value(n)
	axes := t.ints(places(x.order, natural(len(n.Shape)-1)...)...)
	mean = t.op("ReduceMean", x.name, axes)
	centred := t.op("Sub", x.name, mean)
	return t.flat(mean), t.flat(t.op("ReduceMean", t.op("Mul", centred, centred), axes))
}

func (t *translator) batchNorm(n *ir.Node) value {
	mean, variance := t.moments(n.Inputs[0])
	return t.normalise(n.Inputs[0], n.Inputs[1], n.Inputs[2], mean, variance, n.Epsilon)
}

// groupNorm takes each group for a channel of InstanceNormalization, since ONNX has withdrawn
// this version's GroupNormalization.
func (t *translator) groupNorm(n *ir.Node) value {
	x := n.Inputs[0]
	scale := n.Inputs[1]
	shift := n.Inputs[2]
	epsilon := attribute{"epsilon", n.Epsilon}
	if len(n.Axes) == 0 && n.Groups == 1 {
		return value{t.op("LayerNormalization", t.natural(x), t.natural(scale), t.natural(shift), epsilon), natural(len(n.Shape))}
	}
	order := channelsFirst(len(n.Shape))
	each := func(v float32) string { return t.floats(slices.Repeat([]float32{v}, n.Groups), n.Groups) }
	groups := t.op("InstanceNormalization", t.op("Reshape", t.image(x), t.ints(0, n.Groups, -1)), each(1), each(0), epsilon)
	y := t.op("Mul", t.reshape(groups, pick(t.shapes[n], order)...), t.as(scale, order))
	return value{t.op("Add", y, t.as(shift, order)), order}
}
