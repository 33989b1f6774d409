package native

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

// benchmark times an operation and all its gradients, on one thread.
func benchmark(b *testing.B, name string, build func(x []graph.Node) graph.Node, shapes ...[]int) {
	b.Run(fmt.Sprint(name, shapes), func(b *testing.B) {
		var g ir.Graph
		p := &ir.Program{}
		var values [][]float32
		var x []graph.Node
		input := func(shape []int) graph.Node {
			n := g.Named(ir.Input, fmt.Sprint(len(values)), shape...)
			p.Inputs, values = append(p.Inputs, n), append(values, golden.Noise(len(values), ir.Size(shape)))
			return ir.Wrap[graph.Node](n)
		}
		for _, shape := range shapes {
			x = append(x, input(shape))
		}
		y := build(x)
		for _, output := range append(graph.Grad(graph.Sum(graph.Mul(y, input(y.Shape()))), x...), y) {
			p.Outputs = append(p.Outputs, ir.Unwrap(output))
		}

		plan, err := open(b, Options{Threads: 1}).Compile(p)
		for unwanted := make([][]float32, len(p.Outputs)); err == nil && b.Loop(); {
			err = plan.Run(values, unwanted)
		}
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(p.FLOPs()*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	})
}

func BenchmarkCorrelate(b *testing.B) {
	with := func(r graph.Reach) func([]graph.Node) graph.Node {
		return func(x []graph.Node) graph.Node { return graph.Correlate(x[0], x[1], append(x, graph.Node{})[2], r) }
	}
	features := []int{4, 32, 64, 32}
	benchmark(b, "9×9", with(graph.Reach{Left: -4, Right: 4, Up: -4, Down: 4}), features, features, []int{4, 32, 64, 2})
	benchmark(b, "1×9", with(graph.Reach{Left: -4, Right: 4}), features, features, []int{4, 32, 64, 1})
	benchmark(b, "1×49", with(graph.Reach{Left: -48}), features, features)
}

func BenchmarkDense(b *testing.B) {
	for _, size := range [][3]int{{512, 384, 1536}, {512, 1536, 384}, {130, 384, 1152}, {2048, 1024, 1024}} {
		benchmark(b, "", func(x []graph.Node) graph.Node { return graph.Dense(x[0], x[1], x[2]) }, size[:2], []int{size[2], size[1]}, size[2:])
	}
}

func BenchmarkAttention(b *testing.B) {
	for _, shape := range [][]int{{4, 128, 6, 64}, {2, 257, 6, 64}, {1, 968, 16, 64}, {4, 256, 1, 256}} {
		benchmark(b, "", func(x []graph.Node) graph.Node { return graph.Attention(x[0], x[1], x[2], 0.125) }, shape, shape, shape)
	}
}

func BenchmarkConv(b *testing.B) {
	for _, c := range [][5]int{{4, 4, 512, 512, 3}, {4, 16, 256, 256, 3}, {8, 32, 256, 128, 3}, {8, 64, 128, 64, 3}, {8, 128, 32, 32, 3}, {2, 64, 128, 64, 5}} {
		batch, side, in, out, size := c[0], c[1], c[2], c[3], c[4]
		benchmark(b, "", func(x []graph.Node) graph.Node {
			return graph.Conv(x[0], x[1], graph.Node{}, graph.Window{Pad: size / 2})
		},
			[]int{batch, side, side, in}, []int{out, in, size, size})
	}
}

func BenchmarkGroupedConv(b *testing.B) {
	for _, c := range []struct {
		name                          string
		shape                         []int
		size, stride, dilation, width int // the last is the channels in a group
	}{
		{"MobileNetV2", []int{8, 64, 64, 144}, 3, 1, 1, 1},
		{"MobileNetV2 deep", []int{8, 16, 16, 576}, 3, 1, 1, 1},
		{"MobileNetV2 strided", []int{8, 128, 128, 96}, 3, 2, 1, 1},
		{"DeepLabV3+", []int{8, 16, 16, 1280}, 3, 1, 12, 1},
		{"EfficientNet", []int{8, 28, 28, 240}, 5, 1, 1, 1},
		{"ConvNeXt", []int{8, 56, 56, 96}, 7, 1, 1, 1},
		{"ConvNeXt deep", []int{8, 14, 14, 384}, 7, 1, 1, 1},
		{"MedNeXt", []int{1, 48, 48, 48, 32}, 3, 1, 1, 1},
		{"ResNeXt", []int{8, 56, 56, 128}, 3, 1, 1, 4},
		{"ResNeXt deep", []int{8, 14, 14, 512}, 3, 1, 1, 16},
	} {
		channels := c.shape[len(c.shape)-1]
		w := graph.WindowND{Stride: []int{c.stride}, Pad: []int{c.size / 2 * c.dilation}, Dilation: []int{c.dilation}}
		benchmark(b, c.name, func(x []graph.Node) graph.Node { return graph.ConvND(x[0], x[1], graph.Node{}, channels/c.width, w) },
			c.shape, append([]int{channels, c.width}, slices.Repeat([]int{c.size}, len(c.shape)-2)...))
	}
}

// BenchmarkBandwidth gives the rate at which all threads add arrays that are far larger than the caches.
func BenchmarkBandwidth(b *testing.B) {
	const floats = 1 << 25
	var g ir.Graph
	x, y := ir.Wrap[graph.Node](g.Named(ir.Var, "x", floats)), ir.Wrap[graph.Node](g.Named(ir.Var, "y", floats))
	plan, err := open(b, Options{}).Compile(&ir.Program{Updates: []ir.Update{
		{Name: "x", Value: ir.Unwrap(graph.Add(x, y))}, {Name: "y", Value: ir.Unwrap(graph.Neg(y))},
	}})
	for b.SetBytes(4 * 4 * floats); err == nil && b.Loop(); {
		err = plan.Run(nil, nil)
	}
	if err != nil {
		b.Fatal(err)
	}
}
