// Package fid has the Fréchet and kernel Inception distances (FID and KID), which compare two sets of images by the
// statistics of their features, and the networks that extract those features.
package fid

import (
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/model"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// A Resize is a way to bring an image to the network's size. Scores from different ones are not comparable.
type Resize string

// The conventions of the two usual programs.
const (
	Bilinear Resize = "bilinear" // pytorch-fid's, which aliases
	Clean    Resize = "clean"    // clean-fid's: Pillow's antialiased bicubic
)

const side = 299

// prepare maps [H, W, channels], from 0 to 1, to [side, side, channels], from -1 to 1.
func (r Resize) prepare(image tensor.Tensor) tensor.Tensor {
	for _, axis := range []int{1, 0} {
		kernel := tensor.Linear
		if r == Clean {
			kernel = tensor.Cubic.Widened(max(float64(image.Shape[axis])/side, 1))
		}
		image = tensor.Filter(image, axis, side, kernel)
	}
	for i, x := range image.Values {
		image.Values[i] = 2*x - 1
		if r == Clean {
			image.Values[i] = min(max(x, 0), 1)*255/128 - 1
		}
	}
	return image
}

// A Network is a feature extractor. It runs in float32 whatever the precision of a run. Its variables have a prefix of
// their own on the engine, so they cannot clash with a model's.
type Network struct {
	engine  engine.Engine
	program *program.Program
}

// Open takes the weights of pytorch-fid's pt_inception-2015-12-05-6726825d.pth. source names them in messages.
func Open(e engine.Engine, source string, weights checkpoint.Tensors) (*Network, error) {
	const fix = "FID needs pt_inception-2015-12-05-6726825d.pth, from pytorch-fid's releases"
	n, err := open(e, source, weights, "the Inception network", fix, inception)
	if err == nil && !slices.Equal(weights["fc.bias"].Shape, []int{1008}) { // torchvision's weights fit too, and give other scores
		n.Close()
		return nil, fault.Input("%s is not the Inception network of 2015, which has 1008 classes: %s", source, fix)
	}
	return n, err
}

// OpenDINOv2 takes a small, base or large DINOv2, whose class token is the features.
func OpenDINOv2(e engine.Engine, source string, weights checkpoint.Tensors) (*Network, error) {
	const headWidth, trainedSide = 64, 224
	width := max(len(weights["norm.weight"].Values), headWidth)
	vit := model.ViT{
		Family: "dinov2", Transformer: model.Transformer{Width: width, Depth: 12 * max(width/512, 1), Heads: width / headWidth},
	}
	return open(e, source, weights, "DINOv2", "give its weights in timm's or Hugging Face's naming",
		func(s nn.Scope, x graph.Node) graph.Node {
			like := x.Const(make([]float32, trainedSide*trainedSide), 1, trainedSide, trainedSide, 1)
			_, classToken := vit.Features(s, graph.Resize(graph.Scale(graph.Shift(x, 1), 0.5), like, graph.Linear))
			return classToken
		})
}

func open(
	e engine.Engine, source string, weights checkpoint.Tensors, name, fix string, network func(nn.Scope, graph.Node) graph.Node,
) (*Network, error) {
	b := program.Builder{Trace: trace.Trace{Storage: func(v *trace.Variable) string { return "features/" + v.Name }}}
	var features graph.Node
	if err := ir.Catch(func() {
		features = network(trace.Wrap[nn.Scope](trace.Place{Trace: &b.Trace}), b.Input("image", 1, side, side, 3))
	}); err != nil {
		return nil, err
	}
	if match := weights.Match(b.Variables); !match.Complete() {
		return nil, fault.Input("%s does not fit %s (%s): %s", source, name, match, fix)
	}
	for _, v := range b.Variables {
		if err := e.Set(b.Storage(v), weights[v.Name]); err != nil {
			return nil, err
		}
	}
	compiled, err := program.Compile(e, program.Mode{}, task.Nodes{"features": features}, nil)
	if err != nil {
		return nil, err
	}
	return &Network{e, compiled}, nil
}

// Features maps an image of [H, W, 1 or 3], from 0 to 1, to its features.
func (n *Network) Features(image tensor.Tensor, r Resize) ([]float32, error) {
	if len(image.Shape) != 3 || image.Shape[2] != 1 && image.Shape[2] != 3 {
		return nil, fault.Input("FID needs grey or colour images, not shape %v", image.Shape)
	}
	image = r.prepare(image)
	colours := make([]float32, side*side*3)
	for i := range colours {
		colours[i] = image.Values[i*image.Shape[2]/3]
	}
	results, err := n.program.Run(program.Feed{"image": {Values: colours}})
	if err != nil {
		return nil, err
	}
	return results["features"].Values, n.engine.Sync()
}

// Close frees the program. The weights last as long as the engine.
func (n *Network) Close() { n.program.Close() }
