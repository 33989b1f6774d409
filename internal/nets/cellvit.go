package nets

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// CellViT is the nucleus network of Hörst et al. (2024): a [model.ViT], skip connections that bring its maps and the image
// to four scales, and a decoder for each kind of output. Its tensors have the published names, but
// the tissue head is classifier_head for every encoder, so that freezing the encoder leaves it out.
type CellViT struct {
	Encoder model.ViT `key:"encoder"`
	// Width is the decoders' channels at full size: 64 as published. Their other levels keep in proportion.
	Width int `key:"width" min:"2" max:"1024"`
	// Dropout is the share of elements dropped after each of their convolutions.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

const cellStride = 16

// Apply takes images of [batch, H, W, channels], of any size and with values from 0 to 1. maps is
// [batch, H, W, 4 + types]: the logits of background and nucleus, the horizontal and vertical distances,
// and the logits of the types. So any network that gives as many channels can stand in for this one.
// tissue is logits of [batch, tissues]. With 0 types or tissues that part is left out.
func (c CellViT) Apply(s nn.Scope, images graph.Node, types, tissues int) (maps, tissue graph.Node) {
	// The padding is grey, since black would look like a stain.
	padded := graph.Shift(graph.PadToMultiple(graph.Shift(images, -0.5), cellStride), 0.5)
	blocks.Require(s, c.Encoder.Patch() > 0, "there is no family of ViT named %q", c.Encoder.Family)
	z, summary := c.Encoder.Features(s.In("encoder"), toPatches(padded, c.Encoder.Patch()))
	if tissues > 0 {
		tissue = nn.Linear{Out: tissues, Init: blocks.SmallNormal}.Apply(s.In("classifier_head"), summary)
	}

	wide, narrow, bottleneck := 256, 128, 312
	if c.Encoder.Width >= 512 {
		wide, narrow, bottleneck = 512, 256, 512
	}
	skips := []graph.Node{c.convs(s.In("decoder0"), blocks.Signed(padded), 32, 64)}
	for i, widths := range [][]int{{wide, narrow, 128}, {wide, 256}, {bottleneck}} {
		x := z[i]
		for j, width := range widths {
			block := blocks.Item(s, "decoder"+strconv.Itoa(i+1), j)
			x = c.conv(block, 1, c.up(blocks.Item(block, "block", 0), x, width), width)
		}
		skips = append(skips, x)
	}

	branch := func(name string, outputs int) graph.Node {
		return c.branch(s.In(name), skips, z[3], bottleneck, outputs)
	}
	nuclei := branch("nuclei_binary_map_decoder", 2)
	rest := []graph.Node{branch("hv_map_decoder", 2)}
	if types > 0 {
		rest = append(rest, branch("nuclei_type_maps_decoder", types))
	}
	return graph.CropLike(graph.Concat(-1, nuclei, rest...), images), tissue
}

// toPatches resizes images so that each square of cellStride pixels becomes one patch.
func toPatches(images graph.Node, patch int) graph.Node {
	shape := images.Shape()
	for axis := 1; axis < len(shape)-1; axis++ {
		shape[axis] = shape[axis] / cellStride * patch
	}
	return graph.Resize(images, graph.Broadcast(images.Scalar(0), shape...), graph.Linear)
}

func (c CellViT) branch(s nn.Scope, skips []graph.Node, x graph.Node, bottleneck, outputs int) graph.Node {
	x = c.up(s.In("bottleneck_upsampler"), x, bottleneck)
	for i, widths := range slices.Backward([][]int{{128, 128}, {256, 256}, {bottleneck, bottleneck, bottleneck}}) {
		level := s.In(fmt.Sprintf("decoder%d_upsampler", i+1))
		x = c.up(level.In(strconv.Itoa(len(widths))), c.convs(level, graph.Concat(-1, skips[i+1], x), widths...), 64<<i)
	}
	x = c.convs(s.In("decoder0_header"), graph.Concat(-1, skips[0], x), 64, 64)
	return nn.Conv{Out: outputs, Size: 1}.Apply(blocks.Item(s, "decoder0_header", 2), x)
}

// channels scales one of the published widths.
func (c CellViT) channels(published int) int { return published * c.Width / 64 }

func (c CellViT) up(s nn.Scope, x graph.Node, width int) graph.Node {
	return nn.ConvTranspose{Out: c.channels(width), Size: 2, Stride: 2}.Apply(s, x)
}

func (c CellViT) convs(s nn.Scope, x graph.Node, widths ...int) graph.Node {
	for i, width := range widths {
		x = c.conv(s.In(strconv.Itoa(i)), 0, x, width)
	}
	return x
}

// conv is a convolution, batch norm, ReLU and dropout, numbered from first on.
func (c CellViT) conv(s nn.Scope, first int, x graph.Node, width int) graph.Node {
	x = nn.Conv{Out: c.channels(width), Size: 3, Pad: 1}.Apply(blocks.Item(s, "block", first), x)
	x = graph.ReLU(nn.BatchNorm{}.Apply(blocks.Item(s, "block", first+1), x))
	return nn.Dropout{Rate: c.Dropout}.Apply(blocks.Item(s, "block", first+3), x)
}
