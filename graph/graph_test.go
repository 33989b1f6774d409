package graph

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Values and gradients are tested by the engines' conformance suite.

func TestMistakesNameTheLayerAndTheShapes(t *testing.T) {
	g, other := &ir.Graph{Layer: "encoder.0"}, &ir.Graph{}
	x := func(shape ...int) Node { return wrap(g.Named(ir.Input, "x", shape...)) }
	for want, build := range map[string]func(){
		"add: shapes [2 3] and [4] do not":             func() { Add(x(2, 3), x(4)) },
		"[1 8 8 3] does not fit weights of shape [4 5": func() { Conv(x(1, 8, 8, 3), x(4, 5, 3, 3), Node{}, Window{}) },
		"bias of shape [5]":                            func() { Conv(x(1, 8, 8, 3), x(4, 3, 3, 3), x(5), Window{}) },
		"[1 1 8 3] is smaller than a window of [2 2]":  func() { MaxPool(x(1, 1, 8, 3), 2, Window{}) },
		"[1 4 2] and [1 5 2] differ outside axis 2":    func() { Concat(-1, x(1, 4, 2), x(1, 5, 2)) },
		"[2 3] cannot become [4 -1]":                   func() { Reshape(x(2, 3), 4, -1) },
		"would have shape [-2 -3]":                     func() { Reshape(x(2, 3), -2, -3) },
		"[2 3] has no axis 2":                          func() { Sum(x(2, 3), 2) },
		"2 to 4 is not within axis 1":                  func() { Slice(x(2, 3), 1, 2, 4) },
		"[0 0] does not list each axis":                func() { Permute(x(2, 3), 0, 0) },
		"parameters of shape [2]":                      func() { BatchNorm(x(4, 3), x(2), x(3), 1e-5) },
		"[1 4 2] cannot be sized like [4 4]":           func() { Resize(x(1, 4, 2), x(4, 4), Linear) },
		"do not fit indices of shape [1 3 2]":          func() { _, at := MaxPoolPlaces(x(1, 4, 2), 2, Window{}); Unpool(x(1, 4, 2), at) },
		"a shift of shape [1 4 4 3]":                   func() { Correlate(x(1, 4, 4, 8), x(1, 4, 4, 8), x(1, 4, 4, 3), Reach{}) },
		"has no offsets":                               func() { Correlate(x(1, 4, 4, 8), x(1, 4, 4, 8), Node{}, Reach{Left: 2}) },
		"does not fit positions of shape [1 4 4 1]":    func() { Sample(x(1, 4, 4, 8), x(1, 4, 4, 1)) },
		"[1 2 4 3] has no 2 pixels to mirror":          func() { PadReflect(x(1, 2, 4, 3), 2) },
		"must not be dilated":                          func() { AvgPool(x(1, 8, 3), 2, Window{Dilation: 2}) },
		"[2 4 6] do not make 4 equal groups":           func() { GroupNorm(x(2, 4, 6), x(6), x(6), 4, 1e-5) },
		"[5 3] do not fit indices of shape [4]":        func() { ScatterAdd(x(5, 3), x(4), 2) },
		"matmul: shapes [2 3] and [2 3] do not fit":    func() { MatMul(x(2, 3), x(2, 3)) },
		"[2 3 3] and [4 3 3] do not broadcast":         func() { MatMul(x(2, 3, 3), x(4, 3, 3)) },
		"[2 3] does not fit weights of shape [3 4]":    func() { Dense(x(2, 3), x(3, 4), Node{}) },
		"keys [1 5 2 4] and values [1 6 2 4]":          func() { Attention(x(1, 3, 2, 4), x(1, 5, 2, 4), x(1, 6, 2, 4), 1) },
		"weights of shape [4 3 3 3] in 3 groups":       func() { ConvND(x(1, 8, 8, 9), x(4, 3, 3, 3), Node{}, 3, WindowND{}) },
		"stride [1 2 2] needs one value, or one for":   func() { ConvND(x(1, 8, 8, 3), x(4, 3, 3, 3), Node{}, 1, WindowND{Stride: []int{1, 2, 2}}) },
		"padding [-1] must not be negative":            func() { MaxPool(x(1, 8, 3), 2, Window{Pad: -1}) },
		"[2] must be less than the stride [2]":         func() { ConvTransposeND(x(1, 8, 3), x(3, 1, 3), Node{}, 1, WindowND{Stride: []int{2}}, 2) },
		"the size [2 0] must be positive":              func() { AdaptiveMaxPool(x(1, 8, 8, 3), 2, 0) },
		"cannot be scaled by [0.1 0.1]":                func() { ResizeBy(x(1, 8, 8, 3), Linear, 0.1) },
		"take two spatial axes":                        func() { ResizeTo(x(1, 8, 3), Cubic, 4) },
		"[2 3] is too short to give 3 positions":       func() { PadWith(x(2, 3), 1, 0, 3, Reflect) },
		"does not fit a grid of shape [1 4 4 3]":       func() { GridSample(x(1, 4, 4, 8), x(1, 4, 4, 3), Linear, Zeros, true) },
		"a bias of shape [3 3] does not broadcast":     func() { AttentionWithBias(x(1, 3, 2, 4), x(1, 5, 2, 4), x(1, 5, 2, 4), x(3, 3), 1) },
		"must be a single number":                      func() { Grad(x(2), x(2)) },
		"kept from another trace":                      func() { Add(x(2), wrap(other.Named(ir.Input, "x", 2))) },
	} {
		if err := ir.Catch(build); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "layer encoder.0") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSecondDerivativesAreRefused(t *testing.T) {
	var g ir.Graph
	x, w := wrap(g.Named(ir.Input, "x", 1, 4, 2)), wrap(g.Named(ir.Var, "w", 2, 2, 1))
	dw := Grad(Sum(Exp(Conv(x, w, Node{}, Window{}))), w)[0]
	if err := ir.Catch(func() { Grad(Sum(dw), w) }); err == nil || !strings.Contains(err.Error(), "StopGradient") {
		t.Error(err)
	}
}

func TestGradientsOfSlicesAreConcatenated(t *testing.T) {
	var g ir.Graph
	x := wrap(g.Named(ir.Input, "x", 4, 6))
	dx := Grad(Sum(MulAdd(Slice(x, 1, 0, 2), Slice(x, 1, 2, 4), Slice(x, 1, 4, 6))), x)[0].node()
	if dx.Op != ir.Concat || len(dx.Inputs) != 3 {
		t.Errorf("the gradient is %s of %v", dx, dx.Inputs)
	}
}

func TestOnlyEqualConstantsAreMerged(t *testing.T) {
	var g ir.Graph
	x, values := wrap(g.Named(ir.Input, "x")), arange(1000)
	first, again := x.Const(values, 1000), x.Const(values, 1000)
	values[999]++
	if first != again || first == x.Const(values, 1000) {
		t.Error("constants are not told apart by their values")
	}
}
