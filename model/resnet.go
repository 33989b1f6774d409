package model

import (
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/nets/blocks"
	"github.com/stipple-ml/stipple/nn"
)

// ResNet is the residual network of He, Zhang, Ren and Sun (2016) without its classifier:
// resnet18, resnet34, resnet50, resnet101 or resnet152. Its tensors have the names that
// torchvision and timm give them.
type ResNet string

var resNets = map[ResNet]struct {
	blocks     [4]int
	bottleneck bool
}{
	"resnet18":  {[4]int{2, 2, 2, 2}, false},
	"resnet34":  {[4]int{3, 4, 6, 3}, false},
	"resnet50":  {[4]int{3, 4, 6, 3}, true},
	"resnet101": {[4]int{3, 4, 23, 3}, true},
	"resnet152": {[4]int{3, 8, 36, 3}, true},
}

// Features maps normalised images of [batch, H, W, channels] to five maps, from 1/2 to 1/32 of
// their size, rounded up. These have 64, 64, 128, 256 and 512 channels; from resnet50 on, the
// last four have four times as many.
func (r ResNet) Features(s nn.Scope, x graph.Node) []graph.Node {
	design, known := resNets[r]
	blocks.Require(s, known, "there is no ResNet named %q", r)
	blocks.Require(s, x.Rank() == 4, "a ResNet takes 2D images, not shape %v", x.Shape())
	x = graph.ReLU(blocks.ConvNorm{Out: 64, Size: 7, Stride: 2}.Apply(s.In("conv1"), s.In("bn1"), x))
	features := []graph.Node{x}
	x = graph.MaxPool(x, 3, graph.Window{Stride: 2, Pad: 1})
	for stage, depth := range design.blocks {
		for block := range depth {
			width, stride := 64<<stage, 1
			if stage > 0 && block == 0 {
				stride = 2
			}
			branch := []blocks.ConvNorm{{Out: width, Size: 3, Stride: stride}, {Out: width, Size: 3, Stride: 1}}
			if design.bottleneck {
				branch = []blocks.ConvNorm{{Out: width, Size: 1, Stride: 1}, branch[0], {Out: 4 * width, Size: 1, Stride: 1}}
			}
			x = residual(blocks.Item(s, "layer"+strconv.Itoa(stage+1), block), x, branch, stride)
		}
		features = append(features, x)
	}
	return features
}

func residual(s nn.Scope, x graph.Node, branch []blocks.ConvNorm, stride int) graph.Node {
	y := x
	for i, layer := range branch {
		if i > 0 {
			y = graph.ReLU(y)
		}
		n := strconv.Itoa(i + 1)
		y = layer.Apply(s.In("conv"+n), s.In("bn"+n), y)
	}
	if stride > 1 || x.Dim(-1) != y.Dim(-1) {
		shortcut := blocks.ConvNorm{Out: y.Dim(-1), Size: 1, Stride: stride}
		x = shortcut.Apply(blocks.Item(s, "downsample", 0), blocks.Item(s, "downsample", 1), x)
	}
	return graph.ReLU(graph.Add(x, y))
}

// ResNetUNet is a U-Net whose encoder is a [ResNet], so that it can start from ImageNet's weights.
// It takes 2D images of any size and channel count, with values from 0 to 1.
type ResNetUNet struct {
	// Encoder names the ResNet.
	Encoder ResNet `key:"encoder" oneof:"resnet18 resnet34 resnet50 resnet101 resnet152"`
	// Widths is the decoder's channels at 1/16 of the input's size, then at 1/8, and so on.
	// Five reach the full size. With fewer, which is faster, the result is enlarged bilinearly.
	Widths []int `key:"widths" min:"1" max:"8192" items:"1 5"`
	// Dropout is the share of channels dropped after each level of the decoder.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

// Apply maps [batch, H, W, channels] to [batch, H, W, outputs].
func (u ResNetUNet) Apply(s nn.Scope, input graph.Node, outputs int) graph.Node {
	blocks.Require(s, len(u.Widths) <= 5, "the decoder has at most 5 levels, not %d", len(u.Widths))
	input = blocks.NormaliseImageNet(input)
	skips := append([]graph.Node{input}, u.Encoder.Features(s.In("encoder"), input)...)
	slices.Reverse(skips)
	x := skips[0]
	for i, width := range u.Widths {
		skip := skips[i+1]
		x = graph.CropLike(graph.Upsample(x, 2, graph.Nearest), skip)
		x = UNet{Dropout: u.Dropout}.block(blocks.Item(s, "decoder", i), graph.Concat(-1, skip, x), width)
	}
	x = nn.Conv{Out: outputs, Size: 1}.Apply(s.In("head"), x)
	return graph.CropLike(graph.Upsample(x, 32>>len(u.Widths), graph.Linear), input)
}
