package model

import (
	"math"
	"slices"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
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
	require(s, known, "there is no ResNet named %q", r)
	require(s, x.Rank() == 4, "a ResNet takes 2D images, not shape %v", x.Shape())
	x = graph.ReLU(convNorm{64, 7, 2}.apply(s.In("conv1"), s.In("bn1"), x))
	features := []graph.Node{x}
	x = graph.MaxPool(x, 3, graph.Window{Stride: 2, Pad: 1})
	for stage, blocks := range design.blocks {
		for block := range blocks {
			width, stride := 64<<stage, 1
			if stage > 0 && block == 0 {
				stride = 2
			}
			branch := []convNorm{{width, 3, stride}, {width, 3, 1}}
			if design.bottleneck {
				branch = []convNorm{{width, 1, 1}, {width, 3, stride}, {4 * width, 1, 1}}
			}
			x = residual(item(s, "layer"+strconv.Itoa(stage+1), block), x, branch, stride)
		}
		features = append(features, x)
	}
	return features
}

func residual(s nn.Scope, x graph.Node, branch []convNorm, stride int) graph.Node {
	y := x
	for i, layer := range branch {
		if i > 0 {
			y = graph.ReLU(y)
		}
		n := strconv.Itoa(i + 1)
		y = layer.apply(s.In("conv"+n), s.In("bn"+n), y)
	}
	if stride > 1 || x.Dim(-1) != y.Dim(-1) {
		x = convNorm{y.Dim(-1), 1, stride}.apply(item(s, "downsample", 0), item(s, "downsample", 1), x)
	}
	return graph.ReLU(graph.Add(x, y))
}

// A convNorm is a padded convolution with He's initialisation, and then batch norm.
type convNorm struct{ out, size, stride int }

func (c convNorm) apply(conv, norm nn.Scope, x graph.Node) graph.Node {
	init := nn.Normal(0, math.Sqrt(2/float64(c.out*c.size*c.size)))
	return nn.BatchNorm{}.Apply(norm, nn.Conv{Out: c.out, Size: c.size, Stride: c.stride, Pad: c.size / 2, NoBias: true, Init: init}.Apply(conv, x))
}

// ResNetUNet is a U-Net whose encoder is a [ResNet], so that it can start from ImageNet's weights.
// It takes 2D images of any size and channel count, with values from 0 to 1.
type ResNetUNet struct {
	Encoder ResNet `key:"encoder" oneof:"resnet18 resnet34 resnet50 resnet101 resnet152"`
	// Widths is the decoder's channels at 1/16 of the input's size, then at 1/8, and so on.
	// Five reach the full size. With fewer, which is faster, the result is enlarged bilinearly.
	Widths []int `key:"widths" min:"1" max:"8192" items:"1 5"`
	// Dropout is the share of channels dropped after each level of the decoder.
	Dropout float64 `key:"dropout" min:"0" below:"1"`
}

// Apply maps [batch, H, W, channels] to [batch, H, W, outputs].
func (u ResNetUNet) Apply(s nn.Scope, input graph.Node, outputs int) graph.Node {
	require(s, len(u.Widths) <= 5, "the decoder has at most 5 levels, not %d", len(u.Widths))
	input = likeImageNet(input)
	skips := append([]graph.Node{input}, u.Encoder.Features(s.In("encoder"), input)...)
	slices.Reverse(skips)
	x := skips[0]
	for i, width := range u.Widths {
		skip := skips[i+1]
		x = graph.CropLike(graph.Upsample(x, 2, graph.Nearest), skip)
		x = UNet{Dropout: u.Dropout}.block(item(s, "decoder", i), graph.Concat(-1, skip, x), width)
	}
	x = nn.Conv{Out: outputs, Size: 1}.Apply(s.In("head"), x)
	return graph.CropLike(graph.Upsample(x, 32>>len(u.Widths), graph.Linear), input)
}

// likeImageNet standardises by ImageNet's statistics: each colour's own, or else their averages.
func likeImageNet(x graph.Node) graph.Node {
	mean, deviation := x.Scalar(0.449), x.Scalar(0.226)
	if x.Dim(-1) == 3 {
		mean, deviation = x.Const([]float32{0.485, 0.456, 0.406}, 3), x.Const([]float32{0.229, 0.224, 0.225}, 3)
	}
	return graph.Div(graph.Sub(x, mean), deviation)
}
