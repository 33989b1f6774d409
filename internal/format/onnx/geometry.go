package onnx

import (
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// extent is the width and height of an image, as floats.
func (t *translator) extent(image *ir.Node) string {
	return t.cast(t.sizes(t.shapes[image][2], t.shapes[image][1]), typeFloat)
}

// gridSample samples an image at positions of [batch, h, w, 2] in pixels.
func (t *translator) gridSample(image *ir.Node, positions, padding string) string {
	twice := t.op("Add", t.op("Mul", positions, t.scalar(2)), t.scalar(1))
	grid := t.op("Sub", t.op("Div", twice, t.extent(image)), t.scalar(1))
	return t.op("GridSample", t.image(image), grid, attribute{"padding_mode", padding})
}

func (t *translator) sample(n *ir.Node) value {
	image := n.Inputs[0]
	positions := t.clamp(t.natural(n.Inputs[1]), t.op("Sub", t.extent(image), t.scalar(1)))
	return value{t.gridSample(image, positions, "border"), channelsFirst(4)}
}

// correlate builds the cost volume with one product for each offset.
func (t *translator) correlate(n *ir.Node) value {
	a, moved := t.image(n.Inputs[0]), t.shifted
	if len(n.Inputs) == 2 {
		moved = t.slid
	}
	args := []any{attribute{"axis", 1}}
	for _, at := range tensor.Positions(n.Window.Size) {
		args = append(args, t.op("ReduceSum", t.op("Mul", a, moved(n, at[1]+n.Offset[1], at[0]+n.Offset[0])), t.ints(1)))
	}
	return value{t.op("Concat", args...), channelsFirst(4)}
}

// slid is a correlation's second image at a whole offset.
func (t *translator) slid(n *ir.Node, dx, dy int) string {
	up, left := max(-n.Offset[0], 0), max(-n.Offset[1], 0)
	down := max(n.Offset[0]+n.Window.Size[0]-1, 0)
	right := max(n.Offset[1]+n.Window.Size[1]-1, 0)
	padded := t.op("Pad", t.image(n.Inputs[1]), t.ints(0, 0, up, left, 0, 0, down, right))
	return t.op("Slice", padded, t.ints(up+dy, left+dx), t.sizes(t.shapes[n][1].plus(up+dy), t.shapes[n][2].plus(left+dx)), t.ints(2, 3))
}

// shifted is a correlation's second image at an offset from where its shift points.
func (t *translator) shifted(n *ir.Node, dx, dy int) string {
	const far = 1 << 20 // outside any image, and finite
	shift := t.natural(n.Inputs[2])
	if n.Inputs[2].Shape[3] == 1 {
		shift = t.op("Pad", shift, t.ints(0, 0, 0, 0, 0, 0, 0, 1))
	}
	shift = t.op("Where", t.op("Less", t.op("Abs", shift), t.scalar(far)), shift, t.scalar(far))
	along := func(axis int, unit []float32, shape ...int) string {
		return t.op("Mul", t.op("Reshape", t.cast(t.arange(t.shapes[n][axis]), typeFloat), t.ints(shape...)), t.floats(unit, 2))
	}
	pixels := t.op("Add", along(2, []float32{1, 0}, -1, 1), along(1, []float32{0, 1}, -1, 1, 1))
	return t.gridSample(n.Inputs[1], t.op("Add", t.op("Add", shift, pixels), t.floats([]float32{float32(dx), float32(dy)}, 2)), "zeros")
}
