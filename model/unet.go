package model

import (
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// UNet is the encoder and decoder of Ronneberger, Fischer and Brox (2015), with
// batch norm and padded convolutions. It takes images or volumes of any size.
type UNet struct {
	// Widths is the channels at each level. Each level halves the resolution.
	Widths []int `key:"widths" min:"1" max:"8192" items:"1 10"`
	// Dropout is the share of channels dropped after each level's convolutions.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

// Apply maps [batch, space..., channels] to [batch, space..., outputs].
func (u UNet) Apply(s nn.Scope, input graph.Node, outputs int) graph.Node {
	deepest := len(u.Widths) - 1
	x := graph.PadToMultiple(input, 1<<max(deepest, 0))
	var skips []graph.Node
	for i, width := range u.Widths {
		if i > 0 {
			x = graph.MaxPool(x, 2, graph.Window{Stride: 2})
		}
		x = u.block(blocks.Item(s, "encoder", i), x, width)
		skips = append(skips, x)
	}
	for i := deepest - 1; i >= 0; i-- {
		x = nn.ConvTranspose{Out: u.Widths[i], Size: 2, Stride: 2}.Apply(blocks.Item(s, "decoder", i).In("up"), x)
		x = u.block(blocks.Item(s, "decoder", i), graph.Concat(-1, skips[i], x), u.Widths[i])
	}
	return graph.CropLike(nn.Conv{Out: outputs, Size: 1}.Apply(s.In("head"), x), input)
}

func (u UNet) block(s nn.Scope, x graph.Node, width int) graph.Node {
	for _, n := range []string{"1", "2"} {
		x = nn.Conv{Out: width, Size: 3, Pad: 1, NoBias: true}.Apply(s.In("conv"+n), x)
		x = graph.ReLU(nn.BatchNorm{}.Apply(s.In("norm"+n), x))
	}
	return nn.Dropout{Rate: u.Dropout, Channels: true}.Apply(s.In("dropout"), x)
}
