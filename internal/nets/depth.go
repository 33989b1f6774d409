package nets

import (
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// DepthNet is Monodepth2, the monocular depth network of Godard, Mac Aodha, Firman and Brostow (2019).
// It takes 2D images of over 32 pixels a side, with values from 0 to 1.
type DepthNet struct {
	Encoder model.ResNet `key:"encoder" oneof:"resnet18 resnet34 resnet50 resnet101 resnet152"`
	// MinDepth and MaxDepth bound the result. The published range is 0.1 to 100.
	MinDepth float64 `key:"min_depth" above:"0"`
	MaxDepth float64 `key:"max_depth" above:"0"`
}

// Apply maps [batch, H, W, channels] to four depths of [batch, h, w, 1]. The first has the
// input's size, and each other is half of the one before, rounded up.
func (d DepthNet) Apply(s nn.Scope, images graph.Node) []graph.Node {
	blocks.Require(s, 0 < d.MinDepth && d.MinDepth < d.MaxDepth, "the least depth %v must lie between 0 and the greatest, %v",
		d.MinDepth, d.MaxDepth)
	side := min(images.Dim(1), images.Dim(2))
	blocks.Require(s, side > 32, "the depth network needs over 32 pixels a side, not %d", side)
	features := d.Encoder.Features(s.In("encoder"), centred(images))
	conv := func(s nn.Scope, x graph.Node, out int) graph.Node {
		return nn.Conv{Out: out, Size: 3}.Apply(s.In("conv"), graph.PadReflect(x, 1))
	}
	depths := make([]graph.Node, 4)
	grids := append([]graph.Node{images}, features[:4]...)
	x := features[4]
	for scale, grid := range slices.Backward(grids) {
		width, first := 16<<scale, 2*(4-scale)
		x = graph.ELU(conv(blocks.Item(s, "decoder", first).In("conv"), x, width))
		x = graph.CropLike(graph.Upsample(x, 2, graph.Nearest), grid)
		if scale > 0 {
			x = graph.Concat(-1, x, grid)
		}
		x = graph.ELU(conv(blocks.Item(s, "decoder", first+1).In("conv"), x, width))
		if scale < len(depths) {
			disparity := graph.Sigmoid(conv(blocks.Item(s, "decoder", 10+scale), x, 1))
			depths[scale] = graph.Div(x.Scalar(1), graph.Shift(graph.Scale(disparity, 1/d.MinDepth-1/d.MaxDepth), 1/d.MaxDepth))
		}
	}
	return depths
}

// PoseNet is the companion of [DepthNet], which estimates how a camera moved between two frames.
type PoseNet struct {
	Encoder model.ResNet `key:"encoder" oneof:"resnet18 resnet34 resnet50 resnet101 resnet152"`
}

// Apply maps two frames of [batch, H, W, channels] to [batch, 6]: the rotation, in axis-angle
// form, and then the translation that take points from the earlier camera into the later one.
func (p PoseNet) Apply(s nn.Scope, earlier, later graph.Node) graph.Node {
	x := p.Encoder.Features(s.In("encoder"), centred(graph.Concat(-1, earlier, later)))[4]
	for i, size := range []int{1, 3, 3} {
		x = graph.ReLU(nn.Conv{Out: 256, Size: size, Pad: size / 2}.Apply(blocks.Item(s, "net", i), x))
	}
	x = nn.Conv{Out: 12, Size: 1}.Apply(blocks.Item(s, "net", 3), x) // published weights have six outputs that nothing reads
	return graph.Scale(graph.Slice(graph.Reshape(graph.Mean(x, 1, 2), -1, 12), 1, 0, 6), 0.01)
}

func centred(images graph.Node) graph.Node { return graph.Scale(graph.Shift(images, -0.45), 1/0.225) }
