package conformance

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

// goldens comes from reference/golden/operations.py, which also lists the cases.
//
//go:embed testdata/operations.safetensors
var goldens []byte

// A testCase applies an operation to noise·Scale + Offset, rounded if Whole is set.
// Whole inputs make ties, where there is a convention but no derivative.
type testCase struct {
	Op            string
	Shapes        [][]int
	Args          []int
	Scale, Offset float32
	Whole         bool
}

type node = graph.Node

var unary = map[string]func(node) node{
	"neg": graph.Neg, "abs": graph.Abs, "exp": graph.Exp, "log": graph.Log, "sqrt": graph.Sqrt, "relu": graph.ReLU,
	"sigmoid": graph.Sigmoid, "argmax": graph.ArgMax, "softmax": graph.Softmax, "log_softmax": graph.LogSoftmax,
	"all_reduce": graph.AllReduce, "argmin": graph.ArgMin, "floor": graph.Floor, "sin": graph.Sin, "cos": graph.Cos,
	"elu": graph.ELU, "softplus": graph.Softplus, "silu": graph.Swish, "gelu": graph.GELU,
	"tanh": graph.Tanh, "hardsigmoid": graph.Hardsigmoid, "hardswish": graph.Hardswish, "mish": graph.Mish, "gelu_tanh": graph.GELUTanh,
}

var binary = map[string]func(a, b node) node{
	"add": graph.Add, "sub": graph.Sub, "mul": graph.Mul, "div": graph.Div,
	"max": graph.Max, "min": graph.Min, "less": graph.Less, "equal": graph.Equal, "gather": graph.Gather, "matmul": graph.MatMul,
	"prelu": graph.PReLU,
}

var withAxes = map[string]func(node, ...int) node{
	"sum": graph.Sum, "mean": graph.Mean, "reduce_max": graph.ReduceMax, "reduce_min": graph.ReduceMin,
	"reshape": graph.Reshape, "broadcast": graph.Broadcast, "permute": graph.Permute, "flip": graph.Flip,
	"adaptive_avg_pool": graph.AdaptiveAvgPool, "adaptive_max_pool": graph.AdaptiveMaxPool,
}

var others = map[string]func(x []node, args []int) node{
	"muladd":         func(x []node, _ []int) node { return graph.MulAdd(x[0], x[1], x[2]) },
	"where":          func(x []node, _ []int) node { return graph.Where(graph.Less(x[0].Scalar(0), x[0]), x[1], x[2]) },
	"stop_gradient":  func(x []node, _ []int) node { return graph.Mul(x[0], graph.StopGradient(x[0])) },
	"slice":          func(x []node, a []int) node { return graph.Slice(x[0], a[0], a[1], a[2]) },
	"pad":            func(x []node, a []int) node { return graph.Pad(x[0], a[0], a[1], a[2]) },
	"concat":         func(x []node, a []int) node { return graph.Concat(a[0], x[0], x[1:]...) },
	"bincount":       func(x []node, a []int) node { return graph.Bincount(x[0], a[0]) },
	"conv":           func(x []node, a []int) node { return graph.Conv(x[0], x[1], optionalThird(x), window(a)) },
	"conv_transpose": func(x []node, a []int) node { return graph.ConvTranspose(x[0], x[1], optionalThird(x), window(a)) },
	"max_pool":       func(x []node, a []int) node { return graph.MaxPool(x[0], a[3], window(a)) },
	"avg_pool":       func(x []node, a []int) node { return graph.AvgPool(x[0], a[3], window(a)) },
	"avg_inside":     func(x []node, a []int) node { return graph.AvgPoolInside(x[0], a[3], window(a)) },
	"reflect":        func(x []node, a []int) node { return graph.PadReflect(x[0], a[0]) },
	"iota":           func(x []node, a []int) node { return graph.Mul(x[0], graph.Iota(x[0], a[0])) },
	"scatter_add":    func(x []node, a []int) node { return graph.ScatterAdd(x[0], x[1], a[0]) },
	"group_norm":     func(x []node, a []int) node { return graph.GroupNorm(x[0], x[1], x[2], a[0], 1e-5) },
	"layer_norm":     func(x []node, _ []int) node { return graph.LayerNorm(x[0], x[1], x[2], 1e-5) },
	"linear":         func(x []node, _ []int) node { return graph.Dense(x[0], x[1], optionalThird(x)) },
	"matmul_views": func(x []node, _ []int) node {
		return graph.MatMul(graph.Permute(x[0], 1, 2, 0), graph.Permute(x[1], 2, 1, 0))
	},
	"attention": func(x []node, _ []int) node { return graph.Attention(x[0], x[1], x[2], 0.25) },
	"self_attention": func(x []node, _ []int) node {
		third := func(i int) node { return graph.Slice(x[0], -2, i*x[0].Dim(-2)/3, (i+1)*x[0].Dim(-2)/3) }
		return graph.Attention(third(0), third(1), third(2), 0.25)
	},
	"unpool": func(x []node, a []int) node {
		y, indices := graph.MaxPoolPlaces(x[0], a[3], window(a))
		return graph.Unpool(graph.Mul(y, x[1]), indices)
	},
	"resize":   func(x []node, a []int) node { return graph.Resize(x[0], x[1], graph.Interpolation(a[0])) },
	"upsample": func(x []node, a []int) node { return graph.Upsample(x[0], a[1], graph.Interpolation(a[0])) },
	"correlate": func(x []node, a []int) node {
		return graph.Correlate(x[0], x[1], optionalThird(x), graph.Reach{Left: a[0], Right: a[1], Up: a[2], Down: a[3]})
	},
	"sample": func(x []node, _ []int) node { return graph.Sample(x[0], x[1]) },
	"batch_norm": func(x []node, a []int) node {
		y, mean, variance := graph.BatchNorm(x[0], x[1], x[2], 1e-5)
		return []node{y, mean, variance}[a[0]]
	},

	"leaky_relu":   func(x []node, _ []int) node { return graph.LeakyReLU(x[0], 0.125) },
	"hardtanh":     func(x []node, a []int) node { return graph.Hardtanh(x[0], float64(a[0]), float64(a[1])) },
	"slice_step":   func(x []node, a []int) node { return graph.SliceStep(x[0], a[0], a[1], a[2], a[3]) },
	"pad_with":     func(x []node, a []int) node { return graph.PadWith(x[0], a[0], a[1], a[2], graph.Padding(a[3])) },
	"pad_constant": func(x []node, a []int) node { return graph.PadConstant(x[0], a[0], a[1], a[2], float64(a[3])) },
	"instance_norm": func(x []node, _ []int) node {
		x = append(x, node{}, node{})
		return graph.InstanceNorm(x[0], x[1], x[2], 1e-5)
	},
	"conv_nd": func(x []node, a []int) node {
		w, _ := windowND(x[0], a[1:])
		return graph.ConvND(x[0], x[1], optionalThird(x), a[0], w)
	},
	"conv_transpose_nd": func(x []node, a []int) node {
		w, outputPad := windowND(x[0], a[1:])
		return graph.ConvTransposeND(x[0], x[1], optionalThird(x), a[0], w, outputPad...)
	},
	"max_pool_nd": func(x []node, a []int) node {
		y, _ := graph.MaxPoolND(x[0], pool(x[0], a))
		return y
	},
	"avg_pool_nd": func(x []node, a []int) node { return graph.AvgPoolND(x[0], pool(x[0], a[1:]), a[0] == 1) },
	"resize_to":   func(x []node, a []int) node { return graph.ResizeTo(x[0], graph.Interpolation(a[0]), a[1:]...) },
	"resize_by": func(x []node, a []int) node {
		return graph.ResizeBy(x[0], graph.Interpolation(a[0]), float64(a[1])/100, float64(a[2])/100)
	},
	"grid_sample": func(x []node, a []int) node {
		return graph.GridSample(x[0], x[1], graph.Interpolation(a[0]), graph.Padding(a[1]), a[2] == 1)
	},
	"attention_bias": func(x []node, _ []int) node { return graph.AttentionWithBias(x[0], x[1], x[2], x[3], 0.25) },
	"attention_mask": func(x []node, _ []int) node {
		mask := graph.Where(graph.Less(x[3], x[3].Scalar(0)), x[3].Scalar(math.Inf(-1)), x[3].Scalar(0))
		return graph.AttentionWithBias(x[0], x[1], x[2], mask, 0.25)
	},
}

// windowND reads the strides, paddings and dilations of all spatial axes, and returns the other arguments.
func windowND(x node, args []int) (w graph.WindowND, rest []int) {
	n := x.Rank() - 2
	return graph.WindowND{Stride: args[:n], Pad: args[n : 2*n], Dilation: args[2*n : 3*n]}, args[3*n:]
}

// pool reads ceil mode, a window and its size.
func pool(x node, args []int) graph.Pool {
	w, size := windowND(x, args[1:])
	return graph.Pool{Size: size, Stride: w.Stride, Pad: w.Pad, Dilation: w.Dilation, Ceil: args[0] == 1}
}

func window(args []int) graph.Window {
	return graph.Window{Stride: args[0], Pad: args[1], Dilation: args[2]}
}

func optionalThird(x []node) node { return append(x, node{})[2] }

func (c *testCase) build(tr *trial) (y node, x []node) {
	for i, shape := range c.Shapes {
		values := golden.Noise(i, ir.Size(shape))
		for j, v := range values {
			values[j] = float32(v*c.Scale) + c.Offset
			if c.Whole {
				values[j] = float32(math.RoundToEven(float64(values[j])))
			}
		}
		x = append(x, tr.input(values, shape...))
	}
	switch {
	case unary[c.Op] != nil:
		return unary[c.Op](x[0]), x
	case binary[c.Op] != nil:
		return binary[c.Op](x[0], x[1]), x
	case withAxes[c.Op] != nil:
		return withAxes[c.Op](x[0], c.Args...), x
	}
	return others[c.Op](x, c.Args), x
}

// trueGradients counts the first inputs whose gradients are derivatives, and not conventions.
func (c *testCase) trueGradients() int {
	switch {
	case c.Whole || c.Op == "stop_gradient" || c.Op == "batch_norm" && c.Args[0] > 0:
		return 0
	case c.Op == "correlate":
		return 2
	}
	return len(c.Shapes)
}

func (c *testCase) String() string { return fmt.Sprint(c.Op, c.Shapes, c.Args) }

func readCases(t *testing.T) (file *safetensors.File, cases []testCase) {
	file, err := safetensors.Decode(goldens)
	if err == nil {
		err = json.Unmarshal([]byte(file.Metadata["cases"]), &cases)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file, cases
}

// EachOperation visits the suite's cases without their gradients, for what runs graphs but is no engine.
func EachOperation(t *testing.T, visit func(name string, p *ir.Program, inputs [][]float32)) {
	_, cases := readCases(t)
	for _, c := range cases {
		var tr trial
		y, _ := c.build(&tr)
		visit(c.String(), &ir.Program{Inputs: tr.inputs, Outputs: []*ir.Node{ir.Unwrap(y)}}, tr.values)
	}
}

func testOperations(t *testing.T, e engine.Engine) {
	file, cases := readCases(t)
	covered := map[ir.Op]bool{ir.Var: true, ir.Random: true, ir.Cast: true, ir.AdamW: true} // these have tests of their own
	for number, c := range cases {
		var tr trial
		y, x := c.build(&tr)
		outputs, loss := tr.withGradients(y, x...)
		for _, output := range outputs {
			for _, n := range ir.Needed(ir.Unwrap(output)) {
				covered[n.Op] = true
			}
		}
		t.Run(c.String(), func(t *testing.T) {
			results := tr.check(t, e, outputs...)
			for i, result := range results {
				want := file.Tensors[fmt.Sprint(number, "/", i)].Values
				golden.Close(t, fmt.Sprint("against PyTorch, output ", i), spaced(result, len(want)), want, tolerance)
			}
			tr.checkFiniteDifferences(t, loss, results[1:][:c.trueGradients()])
		})
	}
	for op := range ir.OpCount {
		if !covered[op] {
			t.Errorf("no case covers %s", op)
		}
	}
}

// spaced picks the n elements that a golden file keeps of a result.
func spaced(values []float32, n int) []float32 {
	const stride = 7919 // a prime, so that no axis is always met at the same place
	picked := make([]float32, max(n, 1))
	for i := range picked {
		picked[i] = values[i*stride%len(values)]
	}
	return picked
}

// checkFiniteDifferences is a gradient check: it compares the engine's gradients with central differences of the oracle's
// loss, along a random direction for each input.
func (tr *trial) checkFiniteDifferences(t *testing.T, loss node, gradients [][]float32) {
	const h = 1e-6
	for i, gradient := range gradients {
		direction := golden.Noise(100+i, len(gradient))
		lossAt := func(distance float64) float64 {
			given := tr.given()
			for j, d := range direction {
				given[tr.inputs[i]][j] += distance * float64(d)
			}
			return evaluate(ir.Unwrap(loss), given)[0]
		}
		slope, norm := 0.0, 0.0
		for j, g := range widen(gradient) {
			slope, norm = slope+g*float64(direction[j]), math.Hypot(norm, g)
		}
		if want := (lossAt(h) - lossAt(-h)) / (2 * h); !(math.Abs(slope-want) <= tolerance*norm) {
			t.Errorf("input %d: the gradient gives slope %v, and finite differences %v", i, slope, want)
		}
	}
}
