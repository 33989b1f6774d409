// Package selfcheck compares engines on a small training, which has each kind of kernel that real networks use.
package selfcheck

import (
	"fmt"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
)

// A Trial is one training.
type Trial struct {
	Type  ir.Type
	Side  int // of the images; a multiple of 8
	Steps int
}

func (t Trial) String() string {
	return fmt.Sprintf("%d updates at %d×%[2]d in %s", t.Steps, t.Side, [...]string{"fp32", "bf16", "fp16"}[t.Type])
}

// Tolerance is the relative error that rounding explains.
func (t Trial) Tolerance() float64 { return [...]float64{5e-3, 0.15, 0.05}[t.Type] }

const batch, classes = 4, 5

func noise(seed, size int, scale float64) []float32 {
	values := make([]float32, size)
	for i := range values {
		values[i] = (2*ir.Uniform(uint32(seed), 0, 0, uint32(i)) - 1) * float32(scale)
	}
	return values
}

// network is a U-Net with attention at its bottom. It has [batch, side, side, 3] in, and as many logits as classes out.
func network(image graph.Node, param func(shape ...int) graph.Node) graph.Node {
	const width, epsilon = 16, 1e-5
	none, same := graph.Node{}, graph.Window{Pad: 1}
	gain := func(channels int) graph.Node { return graph.Shift(param(channels), 1) }
	skip, _, _ := graph.BatchNorm(graph.Conv(image, param(width, 3, 3, 3), none, same), gain(width), param(width), epsilon)
	skip = graph.ReLU(skip)
	x := graph.Conv(graph.MaxPool(skip, 2, graph.Window{Stride: 2}), param(2*width, width, 3, 3), none, graph.Window{Stride: 2, Pad: 1})
	x = graph.Swish(graph.GroupNorm(x, gain(2*width), param(2*width), 4, epsilon))

	qkv := graph.Dense(graph.LayerNorm(x, gain(2*width), param(2*width), epsilon), param(6*width, 2*width), param(6*width))
	heads := func(i int) graph.Node {
		return graph.Reshape(graph.Slice(qkv, -1, 2*width*i, 2*width*(i+1)), batch, -1, 2, width)
	}
	x = graph.Add(x, graph.GELU(graph.Reshape(graph.Attention(heads(0), heads(1), heads(2), 0.25), x.Shape()...)))

	x = graph.Upsample(graph.Upsample(graph.AvgPool(x, 3, graph.Window{Stride: 1, Pad: 1}), 2, graph.Linear), 2, graph.Nearest)
	return graph.Conv(graph.Concat(-1, skip, x), param(classes, 3*width, 1, 1), param(classes), graph.Window{})
}

// Train makes updates by SGD, each on other data. It returns the losses, and then how far each parameter has moved.
// With a reducer, the gradients are summed over its ranks, of which there are so many.
func (t Trial) Train(e engine.Engine, ranks int) ([][]float32, error) {
	const rate, lossScale = 0.05, 256
	var g ir.Graph
	var params []graph.Node
	image, labels := g.Named(ir.Input, "image", batch, t.Side, t.Side, 3), g.Named(ir.Input, "labels", batch, t.Side, t.Side, classes)
	logits := network(ir.Wrap[graph.Node](image), func(shape ...int) graph.Node {
		params = append(params, ir.Wrap[graph.Node](g.Named(ir.Var, fmt.Sprint("self-check/", len(params)), shape...)))
		return params[len(params)-1]
	})
	loss := graph.Neg(graph.Mean(graph.Mul(graph.LogSoftmax(logits), graph.Softmax(ir.Wrap[graph.Node](labels)))))
	p := &ir.Program{Inputs: []*ir.Node{image, labels}, Outputs: []*ir.Node{ir.Unwrap(loss)}}
	var initial [][]float32
	for i, gradient := range graph.Grad(graph.Scale(loss, lossScale), params...) {
		v := ir.Unwrap(params[i])
		step := graph.Scale(graph.AllReduce(gradient), rate*classes/float64(lossScale*ranks))
		p.Updates = append(p.Updates, ir.Update{Name: v.Name, Value: ir.Unwrap(graph.Sub(params[i], step))})
		initial = append(initial, noise(i, ir.Size(v.Shape), 1/math.Sqrt(float64(max(ir.Size(v.Shape[1:]), 16)))))
		if err := e.Set(v.Name, tensor.Tensor{Shape: v.Shape, Values: initial[i]}); err != nil {
			return nil, err
		}
	}
	plan, err := e.Compile(lower.MixedPrecision(p, t.Type))
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	losses := make([]float32, t.Steps)
	for step := range losses {
		pixels := noise(100+step, ir.Size(image.Shape), 1)
		targets := make([]float32, ir.Size(labels.Shape)) // which follow the pixels, so that the gradients are not just noise
		for i := range targets {
			targets[i] = float32(i%classes-2) * 2 * pixels[i/classes*3+i%classes%3]
		}
		if err := plan.Run([][]float32{pixels, targets}, [][]float32{losses[step:][:1]}); err != nil {
			return nil, err
		}
	}
	results := [][]float32{losses}
	if err := e.Sync(); err != nil {
		return nil, err
	}
	for i, u := range p.Updates {
		now, err := e.Get(u.Name)
		if err != nil {
			return nil, err
		}
		for j := range now.Values {
			now.Values[j] -= initial[i][j]
		}
		results = append(results, now.Values)
	}
	return results, nil
}

// Difference is the largest relative error of any array, in the Euclidean norm. A NaN counts as infinite.
func Difference(got, want [][]float32) float64 {
	errors := []float64{0}
	for i := range want {
		var apart, size float64
		for j, x := range want[i] {
			apart, size = math.Hypot(apart, float64(got[i][j]-x)), math.Hypot(size, float64(x))
		}
		if math.IsNaN(apart) {
			return math.Inf(1)
		}
		errors = append(errors, apart/size)
	}
	return slices.Max(errors)
}
