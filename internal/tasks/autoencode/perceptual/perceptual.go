// Package perceptual has perceptual losses, which compare two images by a pretrained network's features. Images are
// [batch, H, W, 1 or 3], from 0 to 1, and a distance is [batch].
package perceptual

import (
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
)

// LPIPS is the distance of Zhang, Isola, Efros, Shechtman and Wang (2018) on VGG-16, for images of at
// least 16 pixels a side. Its tensors are buffers, so nothing trains them, and they must be loaded:
// features.N from torchvision's VGG-16, and linN.model.1.weight from the lpips package's vgg.pth.
func LPIPS(s nn.Scope, a, b graph.Node) graph.Node {
	ofA, ofB := vgg16(s.In("features"), normalised(a)), vgg16(s.In("features"), normalised(b))
	return distance(ofA, ofB, func(level int, squares graph.Node) graph.Node {
		channels := squares.Dim(-1)
		weights := s.In("lin"+strconv.Itoa(level)).In("model").In("1").Buffer("weight", nn.Constant(0), 1, channels, 1, 1)
		return graph.Mul(squares, graph.Reshape(weights, channels))
	})
}

// OnResNet is like [LPIPS], on a ResNet's five feature maps and with every channel weighing 1.
// Keep its scope out of every objective, which freezes it.
func OnResNet(s nn.Scope, r model.ResNet, a, b graph.Node) graph.Node {
	ofA, ofB := r.Features(s, normalised(a)), r.Features(s, normalised(b))
	return distance(ofA, ofB, func(_ int, squares graph.Node) graph.Node { return squares })
}

// distance is the squared difference of unit-normalised features, averaged over pixels and summed over levels.
func distance(a, b []graph.Node, weigh func(level int, squares graph.Node) graph.Node) graph.Node {
	unitNorm := func(x graph.Node) graph.Node {
		return graph.Div(x, graph.Shift(graph.Sqrt(graph.Sum(graph.Mul(x, x), -1)), 1e-10))
	}
	total := a[0].Scalar(0)
	for level := range a {
		difference := graph.Sub(unitNorm(a[level]), unitNorm(b[level]))
		total = graph.Add(total, graph.Mean(graph.Sum(weigh(level, graph.Mul(difference, difference)), -1), 1, 2))
	}
	return graph.Reshape(total, -1)
}

// normalised uses ImageNet's statistics, and makes grey into colour.
func normalised(x graph.Node) graph.Node {
	return graph.Div(graph.Sub(x, x.Const([]float32{0.485, 0.456, 0.406}, 3)), x.Const([]float32{0.229, 0.224, 0.225}, 3))
}

// vgg16 returns the last activation of each stage. Layers are numbered with the ReLUs and pools counted.
func vgg16(s nn.Scope, x graph.Node) (features []graph.Node) {
	number := 0
	for stage, convs := range []int{2, 2, 3, 3, 3} {
		if stage > 0 {
			x = graph.MaxPool(x, 2, graph.Window{Stride: 2})
			number++
		}
		for range convs {
			layer := s.In(strconv.Itoa(number))
			width := 64 << min(stage, 3)
			weights := layer.Buffer("weight", nn.Constant(0), width, x.Dim(-1), 3, 3)
			bias := layer.Buffer("bias", nn.Constant(0), width)
			x = graph.ReLU(graph.Conv(x, weights, bias, graph.Window{Pad: 1}))
			number += 2
		}
		features = append(features, x)
	}
	return features
}
