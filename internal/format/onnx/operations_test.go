package onnx

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine/conformance"
	"github.com/stipple-ml/stipple/internal/format/onnx/onnxtest"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/parity"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
)

// trainingOnly arise from gradients, optimisers and mixed precision alone.
var trainingOnly = []ir.Op{
	ir.Cast, ir.SwishGrad, ir.GELUGrad, ir.HardtanhGrad, ir.Gate, ir.ReflectGrad, ir.AttentionGrad, ir.ConvGradWeight, ir.UnpoolGrad, ir.AvgPoolGrad,
	ir.ResizeGrad, ir.CorrelateGradA, ir.CorrelateGradB, ir.SampleGradImage, ir.SampleGradPositions, ir.BatchNormGrad, ir.GroupNormGrad, ir.AdamW,
}

func TestEveryForwardOperationIsTranslatedAndTried(t *testing.T) {
	tried := map[ir.Op]bool{}
	for _, f := range freeCases {
		y, _, err := f.trace([]int{2, 8, 8}, true)
		Check(err)
		for _, n := range ir.Needed(y) {
			tried[n.Op] = true
		}
	}
	for op := ir.Var; op < ir.OpCount; op++ {
		if forward := !slices.Contains(trainingOnly, op); forward != (operations[op] != nil) || forward != tried[op] {
			t.Errorf("%s needs a translation and a case in freeCases, or else a place in trainingOnly", op)
		}
	}
}

func TestTheConformanceCasesAtTheirOwnSizes(t *testing.T) {
	dir, e := t.TempDir(), parity.Native(t)
	var files []onnxtest.File
	conformance.EachOperation(t, func(name string, p *ir.Program, inputs [][]float32) {
		m := Must(Convert(Network{Axes: []Axis{{Fixed: true}}, Trace: func([]int) (map[string]*ir.Node, error) {
			return map[string]*ir.Node{"y": p.Outputs[0]}, nil
		}}))
		path := filepath.Join(dir, fmt.Sprint(len(files), ".onnx"))
		Check(m.Write(path))
		files = append(files, onnxtest.File{Name: name, Path: path, Trials: []onnxtest.Trial{trial(e, m, p, inputs)}})
	})
	onnxtest.Run(t, files...)
}

func TestOperationsAtFreeSizes(t *testing.T) {
	var files []onnxtest.File
	for _, name := range slices.Sorted(maps.Keys(freeCases)) {
		files = append(files, freeCases[name].export(t, name, []int{1, 8, 8}, []int{3, 5, 14}, []int{2, 13, 3}))
	}
	onnxtest.Run(t, files...)
}

func chain(x node, steps ...func(node) node) node {
	for _, step := range steps {
		x = step(x)
	}
	return x
}

// lastInMemory gives x the order in which ONNX's matrix products leave it.
func lastInMemory(s nn.Scope, x node) node { return nn.Linear{Out: 3}.Apply(s.In("mix"), x) }

func pixels(x node) node {
	grid := func(axis int) node { return graph.Broadcast(graph.Iota(x, axis), x.Dim(0), x.Dim(1), x.Dim(2), 1) }
	return graph.Concat(-1, grid(2), grid(1))
}

// wild makes some values infinite or NaN.
func wild(x node) node {
	for i, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		x = graph.Where(graph.Equal(graph.Floor(x), x.Scalar(float64(i+1))), x.Scalar(bad), x)
	}
	return x
}

var freeCases = map[string]net{
	"unary": func(_ nn.Scope, x node) node {
		return chain(x, graph.Sqrt, graph.Exp, graph.Sin, graph.Log, graph.Cos, graph.Neg, graph.ELU, graph.Swish, graph.GELU,
			graph.Softplus, graph.Sigmoid, graph.Abs, graph.ReLU, graph.AllReduce, graph.StopGradient)
	},
	"two orders": func(s nn.Scope, x node) node {
		y := lastInMemory(s, x)
		z := graph.MulAdd(graph.Max(x, y), graph.Sub(graph.Min(y, x), graph.Iota(x, 1)), graph.Div(y, graph.Shift(x, 1)))
		return graph.Concat(1, graph.Where(graph.Floor(graph.Scale(x, 2)), z, y), graph.Less(x, x.Const([]float32{0.2, 0.5, 0.8}, 3)), x)
	},
	"reductions": func(s nn.Scope, x node) node {
		y := graph.Permute(graph.LogSoftmax(graph.Permute(x, 0, 3, 1, 2)), 0, 2, 3, 1)
		y = graph.Add(graph.Mul(graph.Softmax(y), graph.Mean(x, 1, 2)), graph.ReduceMax(lastInMemory(s, x), 0, 2))
		return graph.Add(graph.Add(y, graph.Mean(x)), graph.ArgMax(x))
	},
	"layout": func(_ nn.Scope, x node) node {
		y := graph.Flip(graph.Pad(graph.PadReflect(graph.PadToMultiple(x, 6), 2), 0, 1, 2), 0, 2)
		y = graph.CropLike(graph.Slice(y, 1, 1, y.Dim(1)), x)
		return graph.Reshape(graph.Slice(y, 2, x.Dim(2)/2, x.Dim(2)), y.Dim(0), -1, 3)
	},
	"sizes as numbers": func(_ nn.Scope, x node) node {
		h, w := float64(x.Dim(1)), float64(x.Dim(2))
		y := graph.MulAdd(x, x.Const([]float32{float32(w), float32(h / w), 7}, 3), x.Scalar((h-1)/2))
		return graph.Add(y, graph.Scale(graph.Iota(x, 2), 2/(w-1)))
	},
	"indices": func(s nn.Scope, x node) node {
		indices := graph.Shift(graph.Scale(x, 9), -2)
		rows := graph.Gather(s.Param("table", nil, 5, 2), wild(indices))
		sums := graph.ScatterAdd(rows, indices, x.Dim(1))
		return graph.Add(sums, graph.Reshape(graph.Bincount(wild(graph.Scale(graph.Floor(graph.Scale(indices, 2)), 0.5)), x.Dim(1)), -1, 1))
	},
	"products": func(s nn.Scope, x node) node {
		heads := graph.Reshape(nn.Linear{Out: 8}.Apply(s, graph.MatMul(graph.MatMul(x, graph.Permute(x, 0, 1, 3, 2)), x)), append(x.Shape()[:3], 2, 4)...)
		return graph.Attention(heads, graph.Reshape(heads, x.Dim(0), -1, 2, 4), graph.Reshape(graph.Sin(heads), x.Dim(0), -1, 2, 4), 0.01)
	},
	"windows": func(s nn.Scope, x node) node {
		y := nn.ConvTranspose{Out: 5, Size: 4, Stride: 3, Pad: 1}.Apply(s.In("up"), x)
		y = nn.Conv{Out: 4, Size: 3, Stride: 2, Pad: 2, Dilation: 2}.Apply(s.In("down"), y)
		y = graph.AvgPoolInside(graph.AvgPool(y, 3, graph.Window{Pad: 1}), 3, graph.Window{Pad: 1})
		return graph.Unpool(graph.MaxPoolPlaces(y, 3, graph.Window{Stride: 2, Pad: 1}))
	},
	"norms": func(s nn.Scope, x node) node {
		y := nn.GroupNorm{Groups: 2}.Apply(s.In("group"), nn.Conv{Out: 6, Size: 1}.Apply(s.In("conv"), nn.BatchNorm{}.Apply(s.In("running"), x)))
		y, mean, variance := graph.BatchNorm(nn.LayerNorm{}.Apply(s.In("layer"), y), s.Param("scale", nil, 6), s.Param("shift", nil, 6), 1e-5)
		return graph.MulAdd(y, variance, mean)
	},
	"resizing": func(_ nn.Scope, x node) node {
		y, like := x, graph.Pad(graph.Pad(x, 1, 0, 3), 2, 0, 8)
		for _, mode := range []graph.Interpolation{graph.Nearest, graph.Linear, graph.LinearAligned} {
			y = graph.Resize(graph.Upsample(graph.Resize(y, like, mode), 3, mode), x, mode)
		}
		return y
	},
	"matching": func(s nn.Scope, x node) node {
		other, reach := lastInMemory(s, x), graph.Reach{Left: -2, Right: 1, Up: 1, Down: 2}
		flow := wild(graph.Shift(graph.Scale(graph.Slice(x, -1, 0, 2), 12), -6))
		return graph.Concat(-1, graph.Sample(other, graph.Add(pixels(x), flow)), graph.Correlate(x, other, node{}, reach),
			graph.Correlate(x, other, flow, reach), graph.Correlate(x, other, graph.Slice(flow, -1, 0, 1), reach))
	},
	"activations": func(s nn.Scope, x node) node {
		y := nn.PReLU{Channels: true}.Apply(s.In("prelu"), nn.InstanceNorm{Affine: true}.Apply(s.In("norm"), x))
		return chain(graph.LeakyReLU(y, 0.1), graph.Mish, graph.GELUTanh, graph.Hardswish, graph.Tanh)
	},
	"groups and windows by axis": func(s nn.Scope, x node) node {
		up := nn.ConvTransposeND{Out: 6, Groups: 3, Size: []int{3, 4}, Stride: []int{2, 3}, OutputPad: []int{1, 2}}
		y := nn.ConvND{Out: 4, Groups: 2, Size: []int{1, 3}, Pad: []int{0, 1}}.Apply(s.In("down"), up.Apply(s.In("up"), x))
		y, _ = graph.MaxPoolND(y, graph.Pool{Size: []int{3, 2}, Stride: []int{2}, Ceil: true})
		return graph.AvgPoolND(y, graph.Pool{Size: []int{3}, Stride: []int{2, 3}, Pad: []int{1}, Ceil: true}, true)
	},
	"padding": func(_ nn.Scope, x node) node {
		y := graph.PadWith(graph.PadWith(graph.PadConstant(x, 1, 1, 2, 7), 2, 3, 1, graph.Replicate), 1, 2, 3, graph.Reflect)
		y = graph.PadWith(y, 2, 2, 1, graph.Circular)
		return graph.SliceStep(y, 1, 1, y.Dim(1), 2)
	},
	"interpolation": func(_ nn.Scope, x node) node {
		y := graph.ResizeBy(graph.ResizeBy(x, graph.Nearest, 3), graph.Linear, 0.5)
		for mode := graph.Nearest; mode <= graph.CubicAntialiased; mode++ {
			y = graph.ResizeTo(graph.ResizeTo(y, mode, x.Dim(1)+3, 6), mode, x.Dim(1), x.Dim(2))
		}
		return graph.Add(graph.Add(y, graph.AdaptiveAvgPool(y, 1)), graph.AdaptiveMaxPool(y, 1))
	},
	"grid sampling": func(_ nn.Scope, x node) node {
		grid := graph.Shift(graph.Scale(graph.Slice(x, -1, 0, 2), 3), -1.5)
		return graph.Concat(-1, graph.GridSample(x, grid, graph.Linear, graph.Zeros, true), graph.GridSample(x, grid, graph.Nearest, graph.Reflect, false))
	},
	"attention with a bias": func(_ nn.Scope, x node) node {
		return graph.AttentionWithBias(x, x, graph.Sin(x), graph.Reshape(graph.Iota(x, 1), -1), 0.5)
	},
	"random numbers": func(s nn.Scope, x node) node { return graph.Add(x, s.Random(x.Shape()...)) },
}
