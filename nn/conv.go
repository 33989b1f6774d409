package nn

import (
	"cmp"
	"math"
	"slices"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/trace"
)

// Conv is a convolution over as many spatial axes as its input has.
// Its parameters are weight, of [Out, in, Size...], and bias.
type Conv struct {
	Out, Size             int // the channels that it gives, and the side of its kernel
	Stride, Pad, Dilation int // as in [graph.Window]
	NoBias                bool
	Init                  Init // of the weight; nil means PyTorch's
}

// Apply maps [batch, space..., in] to [batch, space..., Out].
func (c Conv) Apply(s Scope, x graph.Node) graph.Node { return c.nd().Apply(s, x) }

// ConvTranspose is the transpose of [Conv]. Its weight is [in, Out, Size...].
type ConvTranspose Conv

// Apply maps [batch, space..., in] to [batch, larger space..., Out].
func (c ConvTranspose) Apply(s Scope, x graph.Node) graph.Node {
	return ConvTransposeND(Conv(c).nd()).Apply(s, x)
}

func (c Conv) nd() ConvND {
	return ConvND{
		Out: c.Out, Size: []int{c.Size}, Stride: []int{c.Stride}, Pad: []int{c.Pad}, Dilation: []int{c.Dilation},
		NoBias: c.NoBias, Init: c.Init,
	}
}

// ConvND is [Conv] with groups of channels, and with a kernel that may differ between the spatial axes.
// Its parameters are weight, of [Out, in/Groups, Size...], and bias.
type ConvND struct {
	Out    int
	Groups int // 0 means 1; as many as the input has channels make it depthwise

	Size, Stride, Pad, Dilation []int // listed as in [graph.WindowND]
	OutputPad                   []int // only for [ConvTransposeND]

	NoBias bool
	Init   Init // of the weight; nil means PyTorch's
}

// Apply maps [batch, space..., in] to [batch, space..., Out].
func (c ConvND) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	if len(c.OutputPad) > 0 {
		trace.Unwrap(s).Graph.Fail("conv: only a transposed convolution has output padding")
	}
	weights, bias := c.params(s, x, c.Out, x.Dim(-1))
	return graph.ConvND(x, weights, bias, cmp.Or(c.Groups, 1), c.window())
}

// ConvTransposeND is the transpose of [ConvND]. Its weight is [in, Out/Groups, Size...].
type ConvTransposeND ConvND

// Apply maps [batch, space..., in] to [batch, larger space..., Out].
func (c ConvTransposeND) Apply(s Scope, x graph.Node) graph.Node {
	defer s.enter()()
	weights, bias := ConvND(c).params(s, x, x.Dim(-1), c.Out)
	return graph.ConvTransposeND(x, weights, bias, cmp.Or(c.Groups, 1), ConvND(c).window(), c.OutputPad...)
}

func (c ConvND) window() graph.WindowND {
	return graph.WindowND{Stride: c.Stride, Pad: c.Pad, Dilation: c.Dilation}
}

func (c ConvND) params(s Scope, x graph.Node, rows, cols int) (weights, bias graph.Node) {
	groups, size := cmp.Or(c.Groups, 1), c.Size
	if groups < 0 || rows%groups != 0 || cols%groups != 0 {
		trace.Unwrap(s).Graph.Fail("conv: %d channels in and %d out do not make %d equal groups", x.Dim(-1), c.Out, groups)
	}
	if len(size) == 1 {
		size = slices.Repeat(size, max(x.Rank()-2, 0))
	}
	shape := append([]int{rows, cols / groups}, size...)
	init := Uniform(1 / math.Sqrt(float64(ir.Size(shape[1:]))))
	if c.Init != nil {
		weights = s.Param("weight", c.Init, shape...)
	} else {
		weights = s.Param("weight", init, shape...)
	}
	if !c.NoBias {
		bias = s.Param("bias", init, c.Out)
	}
	return weights, bias
}
