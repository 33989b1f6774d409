package native

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/engine/lower"
	"github.com/stipple-ml/stipple/internal/engine/native/kernel"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// mixedStack gives random layers in bfloat16, with their gradients, and sets their weights in some engines.
func mixedStack(r *rand.Rand, engines ...*Engine) *ir.Program {
	var g ir.Graph
	var params []graph.Node
	weights := func(shape ...int) graph.Node {
		name, values := fmt.Sprint(len(params)), golden.Noise(len(params), ir.Size(shape))
		for i := range values {
			values[i] /= float32(1 + ir.Size(shape[1:])/24)
		}
		for _, e := range engines {
			Check(e.Set(name, tensor.Tensor{Shape: shape, Values: values}))
		}
		params = append(params, ir.Wrap[graph.Node](g.Named(ir.Var, name, shape...)))
		return params[len(params)-1]
	}
	conv := func(x graph.Node, out, size, stride, groups int) graph.Node {
		return graph.ConvND(x, weights(out, x.Dim(-1)/groups, size, size), weights(out), groups, graph.WindowND{Pad: []int{size / 2}, Stride: []int{stride}})
	}
	x := conv(weights(1+r.IntN(3), 9+r.IntN(20), 9+r.IntN(30), 3), 32, 3, 1, 1)
	for range 5 {
		in, out := x.Dim(-1), []int{16, 24, 32, 48, 80, 144}[r.IntN(6)]
		switch r.IntN(12) {
		case 0, 1:
			x, _, _ = graph.BatchNorm(conv(x, out, 3, 1, 1), weights(out), weights(out), 1e-5)
			x = graph.ReLU(x)
		case 2:
			x = graph.ReLU(conv(x, out, 1+2*r.IntN(3), 1+r.IntN(2), 1))
		case 3:
			x = graph.ReLU(graph.Add(x, conv(x, in, 1+2*r.IntN(2), 1, 1)))
		case 4:
			x = conv(x, in, 3, 1, []int{2, 4, in}[r.IntN(3)])
		case 5:
			x = graph.Concat(-1, x, graph.ReLU(conv(x, out, 3, 1, 1)))
		case 6:
			pooled, places := graph.MaxPoolPlaces(graph.Pad(x, 1, 1, 1), 3, graph.Window{Stride: 2 + r.IntN(2), Pad: 1})
			x = graph.Unpool(conv(pooled, in, 1, 1, 1), places)
		case 7:
			x = graph.Dense(graph.GELU(graph.Dense(x, weights(out, in), weights(out))), weights(in, out), graph.Node{})
		case 8:
			first := r.IntN(4)
			x = conv(graph.Slice(x, -1, first, first+8+r.IntN(5)), out, 1+2*r.IntN(2), 1, 1)
		case 9:
			x = graph.ConvTranspose(conv(x, out, 3, 2, 1), weights(out, in, 2, 2), weights(in), graph.Window{Stride: 2})
		case 10:
			tokens := graph.Reshape(graph.Dense(x, weights(32, in), weights(32)), x.Dim(0), -1, 2, 16)
			x = graph.Reshape(graph.Attention(tokens, tokens, tokens, 0.1), x.Dim(0), x.Dim(1), x.Dim(2), 32)
		default:
			x = conv(graph.Permute(x, 0, 2, 1, 3), out, 1, 1, 1)
		}
	}
	p := &ir.Program{}
	for _, y := range append([]graph.Node{x}, graph.Grad(graph.Mean(graph.Mul(x, x)), params...)...) {
		p.Outputs = append(p.Outputs, ir.Unwrap(y))
	}
	return lower.MixedPrecision(p, ir.BFloat16)
}

func TestNarrowStorageAndManyCoresChangeNoBits(t *testing.T) {
	for _, v := range kernel.Variants() {
		t.Run(v.Name, func(t *testing.T) {
			if v.Set == nil {
				t.Skipf("the %s kernels are not run: they need %s", v.Name, v.Needs)
			}
			seeds, floats := uint64(24), [3]int{}
			if v.Name == "portable" || v.Name == "neon" { // which may be emulated
				seeds = 4
			}
			for seed := range seeds {
				wide, narrow, many := start(v.Set, Options{Threads: 1}), start(v.Set, Options{}), start(v.Set, Options{})
				wide.storesWide = true
				many.Model([]int{5, 16, 64, 200}[seed%4])
				p := mixedStack(rand.New(rand.NewPCG(seed, 0)), wide, narrow, many)
				var results [3][][]float32
				for i, e := range []*Engine{wide, narrow, many} {
					compiled := Must(e.Compile(p)).(*plan)
					results[i], floats[i] = engine.Outputs(p), floats[i]+compiled.floats
					Check(compiled.Run(nil, results[i]))
					e.Close()
					if !slices.EqualFunc(results[i], results[0], slices.Equal) {
						t.Errorf("seed %d: engine %d differs", seed, i)
					}
				}
			}
			if floats[1] >= floats[0] {
				t.Errorf("narrow plans take %d floats, and wide ones %d", floats[1], floats[0])
			}
		})
	}
}
