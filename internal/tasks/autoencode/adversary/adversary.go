// Package adversary is the adversarial part of VQGAN: the PatchGAN discriminator of Isola, Zhu, Zhou and Efros (2017),
// the generator's and discriminator's losses, and the adaptive weight. Losses are sums over samples, as a task.Term is.
package adversary

import (
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/nn"
)

// A Discriminator is a PatchGAN: it classifies overlapping patches. VQGAN's has width 64, 3 layers and the hinge loss,
// and these tensor names.
type Discriminator struct {
	// Width is the first layer's channels. They double with each further one, three times at most.
	Width int `key:"width" min:"1" max:"1024"`
	// Layers is how many halve the resolution. Images need 3·2^Layers pixels a side.
	Layers int    `key:"layers" min:"1" max:"8"`
	Loss   string `key:"loss" oneof:"hinge vanilla"`
}

// MinImageSize is the pixels that an image needs on each side.
func (d Discriminator) MinImageSize() int { return 3 << d.Layers }

// Logits maps images of [batch, H, W, channels], from 0 to 1, to [batch, H/2^Layers - 2, W/2^Layers - 2, 1].
// Real and fake images need separate calls, for batch norm. Both losses can share the fake logits,
// since an objective reaches only its own parameters.
func (d Discriminator) Logits(s nn.Scope, images graph.Node) graph.Node {
	if minSize := d.MinImageSize(); min(images.Dim(1), images.Dim(2)) < minSize {
		trace.Unwrap(s).Graph.Fail("a discriminator of %d layers needs %d pixels a side, not shape %v: "+
			"use larger crops or fewer layers", d.Layers, minSize, images.Shape())
	}
	at := func(i int) nn.Scope { return s.In("main").In(strconv.Itoa(i)) }
	leaky := func(x graph.Node) graph.Node { return graph.Max(x, graph.Scale(x, 0.2)) }
	conv := nn.Conv{Out: d.Width, Size: 4, Stride: 2, Pad: 1, Init: nn.Normal(0, 0.02)}
	x := leaky(conv.Apply(at(0), graph.Shift(graph.Scale(images, 2), -1)))
	for layer := 1; layer <= d.Layers; layer++ {
		conv.Out, conv.NoBias = d.Width<<min(layer, 3), true
		if layer == d.Layers {
			conv.Stride = 1
		}
		x = conv.Apply(at(3*layer-1), x)
		at(3*layer).Param("weight", nn.Normal(1, 0.02), conv.Out) // the first to declare a parameter sets its initialiser
		x = leaky(nn.BatchNorm{}.Apply(at(3*layer), x))
	}
	conv.Out, conv.NoBias = 1, false
	return conv.Apply(at(3*d.Layers+2), x)
}

// DiscriminatorLoss is the hinge or vanilla (binary cross-entropy) loss, given the logits of real and fake images.
func (d Discriminator) DiscriminatorLoss(realLogits, fake graph.Node) graph.Node {
	penalty := func(x graph.Node) graph.Node { return graph.ReLU(graph.Shift(x, 1)) }
	if d.Loss == "vanilla" {
		penalty = graph.Softplus
	}
	return graph.Scale(graph.Mean(graph.Add(penalty(graph.Neg(realLogits)), penalty(fake))), 0.5*float64(fake.Dim(0)))
}

// GeneratorLoss is what the generator minimises, given the logits of its images.
func GeneratorLoss(fake graph.Node) graph.Node {
	return graph.Scale(graph.Mean(fake), -float64(fake.Dim(0)))
}

// AdaptiveWeight is VQGAN's λ: the ratio of the gradient norms of the reconstruction and adversarial losses, at the
// weight of the generator's last layer. Both losses are sums over this worker's samples, and all workers get the same
// λ. No gradient flows through it. It is 0 unless that layer is training.
func AdaptiveWeight(last nn.Scope, reconstruction, adversarial graph.Node, samples int) graph.Node {
	place := trace.Unwrap(last)
	weight := place.Lookup(place.Path + ".weight")
	if weight == nil {
		panic(&ir.Error{Layer: place.Path, Problem: "there is no weight here to balance losses on"})
	}
	if !last.Training() {
		return adversarial.Scalar(0)
	}
	gradientNorm := func(sum graph.Node) graph.Node {
		gradient := graph.AllReduce(graph.Grad(sum, ir.Wrap[graph.Node](weight.Node))[0])
		return graph.Div(graph.Sqrt(graph.Sum(graph.Mul(gradient, gradient))), graph.AllReduce(sum.Scalar(float64(samples))))
	}
	ratio := graph.Div(gradientNorm(reconstruction), graph.Shift(gradientNorm(adversarial), 1e-4))
	return graph.StopGradient(graph.Min(ratio, adversarial.Scalar(1e4)))
}
