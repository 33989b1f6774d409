package fid

import (
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/nn"
)

// inception maps [batch, H, W, 3], from -1 to 1, to [batch, 2048]. It is Inception v3 as TensorFlow
// published it in 2015, with torchvision's names: average pools leave their padding out, and the
// last block has a max pool instead.
func inception(s nn.Scope, x graph.Node) graph.Node {
	x = strided(32).apply(s.In("Conv2d_1a_3x3"), x)
	x = unpadded(32).apply(s.In("Conv2d_2a_3x3"), x)
	x = maxPool(square(64, 3).apply(s.In("Conv2d_2b_3x3"), x))
	x = square(80, 1).apply(s.In("Conv2d_3b_1x1"), x)
	x = maxPool(unpadded(192).apply(s.In("Conv2d_4a_3x3"), x))

	for i, pooled := range []int{32, 64, 64} {
		b := block{s.In("Mixed_5" + "bcd"[i:i+1]), x}
		x = graph.Concat(-1,
			b.branch("1x1", square(64, 1)),
			b.branch("5x5_", square(48, 1), square(64, 5)),
			b.branch("3x3dbl_", square(64, 1), square(96, 3), square(96, 3)),
			b.pooled(graph.AvgPoolInside, pooled))
	}
	b := block{s.In("Mixed_6a"), x}
	x = graph.Concat(-1, b.branch("3x3", strided(384)), b.branch("3x3dbl_", square(64, 1), square(96, 3), strided(96)), maxPool(x))

	for i, inner := range []int{128, 160, 160, 192} {
		b := block{s.In("Mixed_6" + "bcde"[i:i+1]), x}
		x = graph.Concat(-1,
			b.branch("1x1", square(192, 1)),
			b.branch("7x7_", square(inner, 1), wide(inner, 7), tall(192, 7)),
			b.branch("7x7dbl_", square(inner, 1), tall(inner, 7), wide(inner, 7), tall(inner, 7), wide(192, 7)),
			b.pooled(graph.AvgPoolInside, 192))
	}
	b = block{s.In("Mixed_7a"), x}
	x = graph.Concat(-1,
		b.branch("3x3_", square(192, 1), strided(320)),
		b.branch("7x7x3_", square(192, 1), wide(192, 7), tall(192, 7), strided(192)),
		maxPool(x))

	for i, pool := range []pooling{graph.AvgPoolInside, graph.MaxPool} {
		b := block{s.In("Mixed_7" + "bc"[i:i+1]), x}
		single := block{b.scope, b.branch("3x3_", square(384, 1))}
		double := block{b.scope, b.branch("3x3dbl_", square(448, 1), square(384, 3))}
		x = graph.Concat(-1,
			b.branch("1x1", square(320, 1)),
			single.branch("3x3_2a", wide(384, 3)), single.branch("3x3_2b", tall(384, 3)),
			double.branch("3x3dbl_3a", wide(384, 3)), double.branch("3x3dbl_3b", tall(384, 3)),
			b.pooled(pool, 192))
	}
	return graph.Reshape(graph.Mean(x, 1, 2), x.Dim(0), -1)
}

func maxPool(x graph.Node) graph.Node { return graph.MaxPool(x, 3, graph.Window{Stride: 2}) }

// A block is branches from one input.
type block struct {
	scope nn.Scope
	input graph.Node
}

// branch numbers its layers from 1, if its name ends with an underscore.
func (b block) branch(name string, layers ...layer) graph.Node {
	x := b.input
	for i, l := range layers {
		full := "branch" + name
		if name[len(name)-1] == '_' {
			full += strconv.Itoa(i + 1)
		}
		x = l.apply(b.scope.In(full), x)
	}
	return x
}

type pooling = func(graph.Node, int, graph.Window) graph.Node

func (b block) pooled(pool pooling, out int) graph.Node {
	return square(out, 1).apply(b.scope.In("branch_pool"), pool(b.input, 3, graph.Window{Pad: 1}))
}

// A layer is a convolution, batch norm and ReLU.
type layer struct {
	out, height, width int
	window             graph.Window
}

func square(out, size int) layer { return layer{out, size, size, graph.Window{Pad: size / 2}} }
func wide(out, size int) layer   { return layer{out, 1, size, graph.Window{}} }
func tall(out, size int) layer   { return layer{out, size, 1, graph.Window{}} }
func unpadded(out int) layer     { return layer{out, 3, 3, graph.Window{}} }
func strided(out int) layer      { return layer{out, 3, 3, graph.Window{Stride: 2}} }

func (l layer) apply(s nn.Scope, x graph.Node) graph.Node {
	if l.height != l.width { // a window pads all axes alike
		x = graph.Pad(graph.Pad(x, 1, l.height/2, l.height/2), 2, l.width/2, l.width/2)
	}
	x = graph.Conv(x, s.In("conv").Param("weight", nn.Constant(0), l.out, x.Dim(-1), l.height, l.width), graph.Node{}, l.window)
	return graph.ReLU(nn.BatchNorm{Epsilon: 1e-3}.Apply(s.In("bn"), x))
}
