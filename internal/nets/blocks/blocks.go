// Package blocks holds the pieces that the networks of packages model and nets share.
package blocks

import (
	"math"
	"strconv"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/nn"
)

// Item returns the scope of one part in a list, such as layer1.0.
func Item(s nn.Scope, list string, i int) nn.Scope { return s.In(list).In(strconv.Itoa(i)) }

// Require abandons the trace unless a network's settings and input suit it.
func Require(s nn.Scope, ok bool, format string, args ...any) {
	if !ok {
		trace.Unwrap(s).Graph.Fail(format, args...)
	}
}

// A ConvNorm is a padded convolution with He (Kaiming) initialisation, and then batch norm.
type ConvNorm struct{ Out, Size, Stride int }

// Apply maps [batch, space..., in] to [batch, space / Stride..., Out]. Each layer has a scope of its own.
func (c ConvNorm) Apply(conv, norm nn.Scope, x graph.Node) graph.Node {
	init := nn.Normal(0, math.Sqrt(2/float64(c.Out*c.Size*c.Size)))
	x = nn.Conv{Out: c.Out, Size: c.Size, Stride: c.Stride, Pad: c.Size / 2, NoBias: true, Init: init}.Apply(conv, x)
	return nn.BatchNorm{}.Apply(norm, x)
}

// NormaliseImageNet standardises by ImageNet's statistics: each channel's own, or else their averages.
func NormaliseImageNet(x graph.Node) graph.Node {
	mean, deviation := x.Scalar(0.449), x.Scalar(0.226)
	if x.Dim(-1) == 3 {
		mean, deviation = x.Const([]float32{0.485, 0.456, 0.406}, 3), x.Const([]float32{0.229, 0.224, 0.225}, 3)
	}
	return graph.Div(graph.Sub(x, mean), deviation)
}

// Signed moves values from [0, 1] to [-1, 1].
func Signed(images graph.Node) graph.Node { return graph.Shift(graph.Scale(images, 2), -1) }

// SmallNormal initialises a transformer's weights.
var SmallNormal = nn.Normal(0, 0.02)
