package native

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
)

// A grouped convolution is several ordinary ones, on slices of the channels, that share their steps. Groups too narrow
// to fill a vector are merged first, with block-diagonal weights.

// mergedGroups is how many groups a convolution is run as.
func mergedGroups(groups, in, out int) int {
	for merged := groups; merged > 1; merged-- {
		if groups%merged == 0 && out/merged >= lineFloats && 2*in/merged >= lineFloats {
			return merged
		}
	}
	return 1
}

// diagonal returns the blocks on the diagonal of merged weights, as [merged groups, groups in each, rows, floats].
func diagonal(weights view, groups, merged int) view {
	each, row := groups/merged, ir.Size(weights.shape[1:])
	rows := weights.shape[0] / groups
	return view{weights.buffer, weights.start, []int{merged, each, rows, row / each}, []int{each * rows * row, rows*row + row/each, row, 1}}
}

// mergedShape is that of the weights of fewer, wider groups.
func mergedShape(weights []int, groups, merged int) []int {
	shape := slices.Clone(weights)
	shape[1] *= groups / merged
	return shape
}

// mergeWeights gives dense weights for fewer, wider groups.
func (c *compiler) mergeWeights(weights view, groups, merged int) view {
	if merged == groups {
		return weights
	}
	wide := c.allocate(mergedShape(weights.shape, groups, merged)...)
	blocks := diagonal(wide, groups, merged)
	weights, _ = weights.reshape(blocks.shape)
	c.clear(wide)
	c.copyView(blocks, weights)
	return wide
}

// splitWeights undoes mergeWeights.
func (c *compiler) splitWeights(wide view, shape []int, groups, merged int) view {
	if merged == groups {
		return wide
	}
	weights, blocks := c.allocate(shape...), diagonal(wide, groups, merged)
	c.copyView(denseView(weights.buffer, blocks.shape), blocks)
	return weights
}

// part is one of some equal parts of a view along an axis. It leaves an absent view as it is.
func (v view) part(axis, index, parts int) view {
	if v.buffer == nil {
		return v
	}
	offset, shape := make([]int, len(v.shape)), slices.Clone(v.shape)
	shape[axis] /= parts
	offset[axis] = index * shape[axis]
	return v.slice(offset, shape)
}

// group is the channels of one group.
func (im image) group(index, groups int) image {
	im.view, im.channels = im.part(len(im.shape)-1, index, groups), im.channels/groups
	return im
}

// group is the convolution of one group.
func (v convolution) group(n *ir.Node, index, groups int) *convolution {
	v.x, v.y = v.x.group(index, groups), v.y.group(index, groups)
	v.weights, v.bias = v.weights.part(0, index, groups), v.bias.part(0, index, groups)
	v.inStride, v.outStride = v.taps, v.taps*v.x.channels
	if n.Op == ir.ConvGradInput {
		v.inStride, v.outStride = v.taps*v.y.channels, v.taps
	}
	v.epilogue = slices.Clone(v.epilogue)
	for i, f := range v.epilogue {
		v.epilogue[i].operand = f.operand.part(1, index, groups)
	}
	return &v
}

// interleave lets each group emit its steps, which must be alike and not fused, and joins those into one set.
// The groups take turns, so a thread meets all the channels of some pixels together.
func (c *compiler) interleave(groups int, emit func(group int)) {
	if groups == 1 {
		emit(0)
		return
	}
	first, steps := len(c.steps), make([][]*step, groups)
	for group := range steps {
		emit(group)
		steps[group], c.steps = slices.Clone(c.steps[first:]), c.steps[:first]
	}
	for i, s := range steps[0] {
		joint := &step{tasks: groups * s.tasks, scratch: s.scratch, cost: s.cost, run: func(w *worker, task int) {
			steps[task%groups][i].run(w, task/groups)
		}}
		joint.cost.Bytes *= float64(groups)
		c.steps = append(c.steps, joint)
	}
}

// Winograd's transforms are slow on few channels. So narrow groups are transformed in bundles, as many as fit
// a panel, and only their GEMMs are apart.
func suitsGroupedWinograd(w ir.Window, groups, in, out int) bool {
	return groups > 1 && suitsWinograd(w, in/groups) && bundleSize(in/groups, out/groups) > 1
}

func bundleSize(in, out int) int { return panel / max(in, out) }

// channels gives those of some groups, each of which has a number of them.
func (b block) channels(each int) block { return block{b.begin * each, b.size * each} }

// groupedWinogradConv has a task for each block of tiles and bundle of groups.
func (c *compiler) groupedWinogradConv(n *ir.Node, v *convolution, groups int, planes []plane) {
	in, out, t := v.x.channels/groups, v.y.channels/groups, newTiling(v.y.batch, v.y.extent)
	each := make([]winogradConvolution, groups)
	for group := range each {
		each[group] = winogradConvolution{v.group(n, group, groups), t, planes, in, out}
	}
	layout := newWinogradTensor(len(planes)*in, out)
	packed := c.allocate(groups, layout.floats())
	weightsOf := func(group int) winogradTensor {
		u, _ := layout.in(packed.data()[group*layout.floats():])
		return u
	}
	c.emit(&step{tasks: groups, scratch: each[0].weightScratch(), run: func(w *worker, group int) {
		for begin := 0; begin < in; begin += lineFloats {
			each[group].transformFilters(w, weightsOf(group), begin, in, block{begin, min(lineFloats, in-begin)}, block{0, out})
		}
	}}, []view{packed}, v.weights)

	size := bundleSize(in, out)
	bundles, inputs, outputs := ceilDiv(groups, size), newWinogradTensor(tilesPerBlock, size*in), newWinogradTensor(tilesPerBlock, size*out)
	tasks := ceilDiv(t.total, tilesPerBlock) * bundles
	c.emit(&step{tasks: tasks, scratch: patchFloats + inputs.floats() + outputs.floats(), run: func(w *worker, task int) {
		tiles, bundle := blockOf(task/bundles, tilesPerBlock, t.total), blockOf(task%bundles, size, groups)
		x, rest := inputs.in(w.scratch[patchFloats:])
		y, _ := outputs.in(rest)
		w.prefetcher.reset(positions * len(planes) * bundle.size)
		w.prefetcher.add(t, &v.y, tiles, point{}, tileSide, bundle.channels(out))
		if next := task + 1; next < tasks {
			w.prefetcher.add(t, &v.x, blockOf(next/bundles, tilesPerBlock, t.total), planes[0].offset, patchSide, blockOf(next%bundles, size, groups).channels(in))
		}
		for i, p := range planes {
			t.transformInput(w, kernel.InputTransform, x, 0, &v.x, p.offset, tiles, bundle.channels(in))
			for j := range bundle.size {
				sums := y
				sums.data = y.data[j*out:]
				batchedGemm(w, sums, x, weightsOf(bundle.begin+j), j*in, i*in, tiles.size, in, out, i > 0)
			}
		}
		t.transformOutput(w, v, y, tiles, bundle.channels(out))
	}}, []view{v.y.view}, v.epilogue.with(v.x.view, packed, v.bias)...)
}
