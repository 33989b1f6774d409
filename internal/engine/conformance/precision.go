package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func testRounding(t *testing.T, e engine.Engine) {
	inf := float32(math.Inf(1))
	values := []float32{257, 259, -1.003, 2049, 2051, 65519, 65520, 1e-7, 3.4e38, -inf, float32(math.NaN())}
	for narrow, want := range map[ir.Type][]float32{
		ir.BFloat16: {256, 260, -1, 2048, 2048, 65536, 65536, 0x1.aep-24, inf, -inf, values[10]},
		ir.Float16:  {257, 259, -1.0029296875, 2048, 2052, 65504, inf, 0x1p-23, inf, -inf, values[10]},
	} {
		var tr trial
		x := ir.Unwrap(tr.input(values, len(values)))
		y := tr.graph.Add(ir.Cast, x.Shape, ir.Attr{}, tr.graph.Add(ir.Cast, x.Shape, ir.Attr{Type: narrow}, x))
		golden.Close(t, fmt.Sprint("type ", narrow), tr.run(t, e, ir.Wrap[node](y))[0], want, 0)
	}
}

// A network maps an image to four logits a pixel, then any other results.
type network func(image node, param func(shape ...int) node) []node

func convolutional(image node, param func(...int) node) []node {
	skip, _, variance := graph.BatchNorm(graph.Conv(image, param(8, 3, 3, 3), node{}, graph.Window{Pad: 1}), param(8), param(8), 1e-5)
	skip = graph.ReLU(skip)
	up := graph.ConvTranspose(graph.MaxPool(skip, 2, graph.Window{Stride: 2}), param(8, 8, 2, 2), node{}, graph.Window{Stride: 2})
	return []node{graph.Conv(graph.Concat(-1, skip, up), param(4, 16, 1, 1), param(4), graph.Window{}), variance}
}

// transformer keeps its logits and values near 1, since a fused kernel rounds within its softmax too.
func transformer(image node, param func(...int) node) []node {
	x := graph.Conv(graph.PadReflect(graph.ELU(graph.Dense(image, param(8, 3), param(8))), 1), param(8, 8, 3, 3), node{}, graph.Window{})
	heads := func(x node) node { return graph.Reshape(x, 2, 10, 12, 2, 4) }
	q := heads(graph.Dense(graph.LayerNorm(x, param(8), param(8), 1e-5), param(8, 8), node{}))
	x = graph.Add(x, graph.Reshape(graph.Attention(q, graph.Flip(q, -1), graph.Swish(q), 0.05), x.Shape()...))
	return []node{graph.Dense(graph.GELU(x), param(4, 8), param(4))}
}

// mobile has depthwise and grouped convolutions, and attention with a bias.
func mobile(image node, param func(...int) node) []node {
	same := graph.WindowND{Pad: []int{1}}
	x := graph.Hardtanh(graph.Conv(image, param(32, 3, 1, 1), node{}, graph.Window{}), 0, 6)
	x = graph.ConvND(graph.ConvND(x, param(32, 1, 3, 3), param(32), 32, same), param(32, 4, 3, 3), node{}, 8, same)
	heads := graph.Reshape(graph.ResizeTo(graph.Scale(x, 0.1), graph.NearestExact, 3, 4), 2, 12, 2, 16)
	context := graph.Mean(graph.AttentionWithBias(heads, heads, heads, param(2, 12, 12), 0.05), 1)
	return []node{graph.Dense(graph.Add(x, graph.Reshape(context, 2, 1, 1, 32)), param(4, 32), node{})}
}

// wide has GEMMs that take several blocks, of odd and even depths.
func wide(image node, param func(...int) node) []node {
	x := graph.Conv(image, param(70, 3, 3, 3), param(70), graph.Window{Pad: 1})
	x = graph.Conv(graph.Scale(x, 0.2), param(66, 70, 4, 4), param(66), graph.Window{Stride: 2, Pad: 1})
	x = graph.ConvTranspose(graph.Scale(x, 0.05), param(66, 7, 2, 2), node{}, graph.Window{Stride: 2})
	return []node{graph.Dense(graph.Scale(graph.Dense(x, param(801, 7), param(801)), 0.01), param(4, 801), node{})}
}

func testMixedPrecision(t *testing.T, e engine.Engine) {
	for narrow, ulp := range map[ir.Type]float64{ir.BFloat16: 0x1p-7, ir.Float16: 0x1p-10} {
		for name, build := range map[string]network{"convolutional": convolutional, "transformer": transformer, "mobile": mobile, "wide": wide} {
			t.Run(fmt.Sprint(name, narrow), func(t *testing.T) { checkMixed(t, e, build, narrow, ulp) })
		}
	}
}

// checkMixed compares a network's results, loss and gradients with the oracle's for the same
// roundings. One value that rounds the other way moves a result by about an ulp.
func checkMixed(t *testing.T, e engine.Engine, build network, narrow ir.Type, ulp float64) {
	var tr trial
	image, target := tr.noise(2, 10, 12, 3), tr.noise(2, 10, 12, 4)
	given := tr.given()
	var params []node
	outputs := build(image, func(shape ...int) node {
		params = append(params, ir.Wrap[node](tr.variable(t, e, given, false, shape...)))
		return params[len(params)-1]
	})
	loss := graph.Mean(graph.Mul(graph.LogSoftmax(outputs[0]), target))
	p := &ir.Program{Inputs: tr.inputs}
	for _, y := range slices.Concat(outputs, []node{loss}, graph.Grad(graph.Scale(loss, 1024), params...)) {
		p.Outputs = append(p.Outputs, ir.Unwrap(y))
	}

	mixed := lower.MixedPrecision(p, narrow)
	for _, n := range mixed.Nodes() {
		multiplies, pools := n.Op >= ir.MatMul && n.Op <= ir.ConvGradWeight, n.Op == ir.LogSoftmax || n.Op == ir.GroupNorm
		if multiplies && n.Type != narrow || pools && n.Type != ir.Float32 {
			t.Errorf("%s has type %d", n, n.Type)
		}
	}
	results, err := engine.RunOnce(e, mixed, tr.values...)
	if err != nil {
		t.Fatal(err)
	}
	// An engine may round a convolution before it adds the bias, as cuDNN does. The logits tell which it did.
	want, nearest := [][]float64{}, math.Inf(1)
	for _, variant := range []*ir.Program{mixed, mixed.Rewrite(roundBeforeBias)} {
		values, apart := evaluateOutputs(variant, given), 0.0
		for i, x := range values[0] {
			apart += math.Abs(x - float64(results[0][i]))
		}
		if !(apart >= nearest) {
			want, nearest = values, apart
		}
	}
	for i := range results {
		golden.Close(t, fmt.Sprint("output ", i), results[i], want[i], 2*ulp)
	}
	if slices.ContainsFunc(results[0], func(x float32) bool { return narrow.Round(x) != x }) {
		t.Error("the last layer's result was not narrow")
	}
	golden.Close(t, "against float32", results[0], evaluate(p.Outputs[0], given), 4*ulp)
}

func roundBeforeBias(g *ir.Graph, n *ir.Node, inputs []*ir.Node) *ir.Node {
	if n.Op != ir.Conv && n.Op != ir.ConvGradInput || len(inputs) < 3 {
		return nil
	}
	return g.Add(ir.Add, n.Shape, ir.Attr{Type: n.Type}, g.Add(n.Op, n.Shape, n.Attr, inputs[:2]...), inputs[2])
}

// evaluateOutputs takes values for the inputs and variables of the program that p was made from.
func evaluateOutputs(p *ir.Program, given map[*ir.Node][]float64) (values [][]float64) {
	copied := map[*ir.Node][]float64{}
	for _, n := range p.Nodes() {
		for original, values := range given {
			if n.Op == original.Op && n.Name == original.Name {
				copied[n] = values
			}
		}
	}
	o := oracle{}
	for _, n := range p.Outputs {
		values = append(values, o.evaluate(n, copied))
	}
	return values
}
