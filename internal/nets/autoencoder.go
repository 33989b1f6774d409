package nets

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// Autoencoder is the encoder and decoder of VQGAN, by Esser, Rombach and Ommer (2021), with their
// tensor names. Theirs has widths 128, 128, 256, 256 and 512, 2 blocks, attention at 1 level
// and 256 latent channels. Images are 2D, with values from 0 to 1.
type Autoencoder struct {
	// Widths is the channels at each level. Each level halves the resolution.
	Widths []int `key:"widths" min:"1" max:"8192" items:"1 10"`
	// Blocks is the encoder's residual blocks at each level. The decoder has one more.
	Blocks int `key:"blocks" min:"1" max:"16"`
	// Attention is how many of the deepest levels attend after each block. So does the middle.
	Attention int `key:"attention" min:"0"`
	// Local leaves out the norms and the middle's attention, which see the whole image.
	// What is learnt from small crops then holds for large images.
	Local bool `key:"local"`
	// Latent is the channels that the encoder gives.
	Latent int `key:"latent" min:"1" max:"8192"`
	// Dropout is the share of values dropped within each residual block.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

// Encode maps [batch, H, W, channels] to [batch, h, w, Latent]. Sizes are rounded up.
func (a Autoencoder) Encode(s nn.Scope, images graph.Node) graph.Node {
	blocks.Require(s, len(a.Widths) > 0 && images.Rank() == 4, "an autoencoder needs widths and 2D images, not %v and shape %v",
		a.Widths, images.Shape())
	s = s.In("encoder")
	x := graph.PadToMultiple(blocks.Signed(images), 1<<(len(a.Widths)-1))
	x = conv3(s.In("conv_in"), x, a.Widths[0])
	for i, width := range a.Widths {
		level := blocks.Item(s, "down", i)
		x = a.level(level, x, i, a.Blocks)
		if i < len(a.Widths)-1 {
			padded := graph.Pad(graph.Pad(x, 1, 0, 1), 2, 0, 1)
			x = nn.Conv{Out: width, Size: 3, Stride: 2}.Apply(level.In("downsample").In("conv"), padded)
		}
	}
	return a.normConv(s, "_out", a.middle(s.In("mid"), x), a.Latent, 0)
}

// Decode maps codes of [batch, h, w, any width] to [batch, H, W, channels], which it does not clamp.
// Where Encode rounded a size up, crop the result. Its last layer is decoder.conv_out.
func (a Autoencoder) Decode(s nn.Scope, codes graph.Node, channels int) graph.Node {
	blocks.Require(s, len(a.Widths) > 0, "an autoencoder needs widths")
	x := conv1(s.In("post_quant_conv"), codes, a.Latent)
	s = s.In("decoder")
	x = conv3(s.In("conv_in"), x, a.Widths[len(a.Widths)-1])
	x = a.middle(s.In("mid"), x)
	for i, width := range slices.Backward(a.Widths) {
		level := blocks.Item(s, "up", i)
		x = a.level(level, x, i, a.Blocks+1)
		if i > 0 {
			x = conv3(level.In("upsample").In("conv"), graph.Upsample(x, 2, graph.Nearest), width)
		}
	}
	return graph.Shift(graph.Scale(a.normConv(s, "_out", x, channels, 0), 0.5), 0.5)
}

func (a Autoencoder) level(s nn.Scope, x graph.Node, level, depth int) graph.Node {
	for i := range depth {
		x = a.block(blocks.Item(s, "block", i), x, a.Widths[level])
		if level >= len(a.Widths)-a.Attention {
			x = selfAttention(blocks.Item(s, "attn", i), x)
		}
	}
	return x
}

func (a Autoencoder) middle(s nn.Scope, x graph.Node) graph.Node {
	x = a.block(s.In("block_1"), x, x.Dim(-1))
	if !a.Local {
		x = selfAttention(s.In("attn_1"), x)
	}
	return a.block(s.In("block_2"), x, x.Dim(-1))
}

func (a Autoencoder) block(s nn.Scope, x graph.Node, width int) graph.Node {
	y := a.normConv(s, "2", a.normConv(s, "1", x, width, 0), width, a.Dropout)
	if x.Dim(-1) != width {
		x = conv1(s.In("nin_shortcut"), x, width)
	}
	return graph.Add(x, y)
}

func selfAttention(s nn.Scope, x graph.Node) graph.Node {
	normed, width := groupNorm(s.In("norm"), x), x.Dim(-1)
	head := func(name string) graph.Node {
		return graph.Reshape(conv1(s.In(name), normed, width), x.Dim(0), -1, 1, width)
	}
	mixed := graph.Attention(head("q"), head("k"), head("v"), 1/math.Sqrt(float64(width)))
	return graph.Add(x, conv1(s.In("proj_out"), graph.Reshape(mixed, x.Shape()...), width))
}

func (a Autoencoder) normConv(s nn.Scope, suffix string, x graph.Node, out int, dropout float64) graph.Node {
	if !a.Local {
		x = groupNorm(s.In("norm"+suffix), x)
	}
	x = graph.Swish(x)
	return conv3(s.In("conv"+suffix), nn.Dropout{Rate: dropout}.Apply(s.In("dropout"), x), out)
}

// groupNorm has 32 groups, or as many as divide both that and the channels.
func groupNorm(s nn.Scope, x graph.Node) graph.Node {
	groups := 32
	for x.Dim(-1)%groups != 0 {
		groups /= 2
	}
	return nn.GroupNorm{Groups: groups, Epsilon: 1e-6}.Apply(s, x)
}
