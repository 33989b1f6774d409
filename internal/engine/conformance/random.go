package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// testRandomGraphs looks for mistakes in fusion, in reuse of memory and in updates
// made in place, which no single operation shows.
func testRandomGraphs(t *testing.T, e engine.Engine) {
	for seed := range 150 {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		var tr trial
		shape := []int{oneOf(r, 1, 2, 5), oneOf(r, 1, 3, 40), oneOf(r, 1, 7, 33)}
		if seed%10 == 0 {
			shape[r.IntN(3)] = oneOf(r, 150, 1030)
		}
		nodes := []node{tr.noise(shape...), tr.noise(shape...), tr.noise(shape[2])}
		given := tr.given()
		p := &ir.Program{Inputs: tr.inputs}
		for i := range 3 {
			v, values := tr.graph.Named(ir.Var, fmt.Sprint("random/", seed, "/", i), shape...), golden.Noise(10+i, ir.Size(shape))
			if err := e.Set(v.Name, tensor.Tensor{Shape: shape, Values: values}); err != nil {
				t.Fatal(err)
			}
			nodes, given[v], p.Updates = append(nodes, ir.Wrap[node](v)), widen(values), append(p.Updates, ir.Update{Name: v.Name})
		}
		for range 4 + r.IntN(25) {
			nodes = append(nodes, randomOperation(r, nodes, shape))
		}
		p.Outputs = []*ir.Node{ir.Unwrap(nodes[len(nodes)-1]), ir.Unwrap(oneOf(r, nodes...))}
		for i := range p.Updates {
			p.Updates[i].Value = ir.Unwrap(graph.Broadcast(oneOf(r, nodes...), shape...))
		}

		results, err := engine.RunOnce(e, p, tr.values...)
		if err != nil {
			t.Fatal(err)
		}
		for _, u := range p.Updates {
			results = append(results, get(t, e, u.Name))
		}
		for i, n := range p.Results() {
			// The 1 keeps a result that cancels to nothing from asking for no error at all.
			golden.Close(t, fmt.Sprint("seed ", seed, ", ", n), append(results[i], 1), append(evaluate(n, given), 1), tolerance)
		}
	}
}

// randomOperation returns a well-conditioned node that broadcasts to shape.
func randomOperation(r *rand.Rand, nodes []node, shape []int) node {
	pick := func() node { return nodes[max(r.IntN(len(nodes)), r.IntN(len(nodes)))] }
	full := func() node { return graph.Broadcast(pick(), shape...) }
	axis := r.IntN(3)
	cut := r.IntN(shape[axis])
	switch r.IntN(12) {
	case 0:
		return oneOf(r, graph.Mean, graph.ReduceMax)(full(), axis, r.IntN(3))
	case 1:
		return graph.Pad(graph.Slice(full(), axis, cut, shape[axis]), axis, 0, cut)
	case 2:
		return graph.Slice(graph.Concat(axis, full(), full()), axis, cut, cut+shape[axis])
	case 3:
		return graph.Reshape(graph.Permute(full(), r.Perm(3)...), shape...)
	case 4:
		return graph.Scale(graph.MulAdd(graph.Sigmoid(pick()), pick(), pick()), 0.7)
	case 5:
		return graph.Where(graph.Less(nodes[0], nodes[1]), pick(), pick())
	case 6, 7:
		return oneOf(r, graph.Neg, graph.Abs, graph.ReLU, graph.Softmax)(pick())
	}
	return oneOf(r, graph.Add, graph.Sub, graph.Max, graph.Min)(pick(), pick())
}

func testRandomConvolutions(t *testing.T, e engine.Engine) {
	// Wide layers take other paths through an engine: in, out, size and axes. Even sizes do not suit Winograd.
	wides := [][4]int{{131, 130, 3, 2}, {140, 70, 3, 2}, {40, 9, 5, 2}, {67, 66, 5, 2}, {50, 10, 3, 3}, {9, 17, 7, 2}, {70, 131, 4, 2}, {131, 70, 2, 2}}
	for seed := range 120 {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		size, w := oneOf(r, 1, 2, 3, 3, 3, 4, 5), graph.Window{Stride: oneOf(r, 1, 1, 1, 2, 3), Dilation: oneOf(r, 1, 1, 1, 2)}
		reach := w.Dilation * (size - 1)
		w.Pad = r.IntN(reach/2 + 2)
		in, out, axes := oneOf(r, 1, 3, 8, 17), oneOf(r, 2, 9, 16, 21), oneOf(r, 1, 2, 2, 2, 3)
		if seed < len(wides) {
			in, out, size, axes = wides[seed][0], wides[seed][1], wides[seed][2], wides[seed][3]
			w, reach = graph.Window{Pad: size / 2, Stride: 2 - size%2}, 2
		}
		shape, kernel := []int{1 + r.IntN(2)}, slices.Repeat([]int{size}, axes)
		for range axes {
			shape = append(shape, max(reach, 2*w.Pad)+1+r.IntN([]int{0, 40, 12, 3}[axes]/(1+in/64)))
		}
		t.Run(fmt.Sprint(shape, in, out, size, w), func(t *testing.T) {
			var tr trial
			wide := tr.noise(append(shape, in+2)...)
			x, bias := graph.Slice(wide, -1, 1, in+1), tr.noise(out)
			if seed%2 == 0 {
				x = graph.Neg(x) // whose pixels lie side by side
			}
			conv, weights := graph.Conv, append([]int{out, in}, kernel...)
			if seed%3 == 0 {
				conv, weights[0], weights[1] = graph.ConvTranspose, in, out
			}
			filters := tr.noise(weights...)
			outputs, _ := tr.withGradients(conv(x, filters, bias, w), wide, filters)
			tr.check(t, e, outputs...)
		})
	}
}

// testRandomGroupedConvolutions gives each axis its own window. Most are depthwise, and all have an epilogue to fuse.
func testRandomGroupedConvolutions(t *testing.T, e engine.Engine) {
	// These suit Winograd: groups, the channels in and out of each, size and axes.
	squares := [][5]int{{20, 4, 4, 3, 2}, {3, 24, 17, 3, 2}, {5, 9, 16, 5, 2}, {2, 8, 16, 3, 3}, {2, 40, 33, 3, 2}}
	for seed := range 60 {
		r := rand.New(rand.NewPCG(uint64(seed), 4))
		groups, in, out, axes := oneOf(r, 2, 7, 16, 19, 70), 1, 1, oneOf(r, 1, 2, 2, 2, 3)
		if seed%4 == 0 {
			groups, in, out = oneOf(r, 1, 2, 6), oneOf(r, 1, 4, 9), oneOf(r, 2, 8, 17)
		}
		shape := []int{1 + r.IntN(2)}
		var kernel []int
		var w graph.WindowND
		for range axes {
			size, dilation := oneOf(r, []int{3, 3, 1, 2, 5, 7, 9}[:9-2*axes]...), oneOf(r, 1, 1, 1, 3)
			reach := dilation * (size - 1)
			pad := oneOf(r, reach/2, r.IntN(reach/2+1))
			kernel, shape = append(kernel, size), append(shape, reach-2*pad+1+r.IntN([]int{0, 300, 17, 5}[axes]))
			w.Stride, w.Pad, w.Dilation = append(w.Stride, oneOf(r, 1, 1, 1, 2, 3)), append(w.Pad, pad), append(w.Dilation, dilation)
		}
		if seed < len(squares) {
			s := squares[seed]
			groups, in, out, kernel, w = s[0], s[1], s[2], slices.Repeat(s[3:4], s[4]), graph.WindowND{Pad: []int{s[3] / 2}}
			shape = []int{2, 3, 5, 9}[3-s[4]:]
		}
		t.Run(fmt.Sprint(shape, groups, in, out, kernel, w), func(t *testing.T) {
			var tr trial
			wide, filters, bias := tr.noise(append(shape, groups*in+2)...), tr.noise(append([]int{groups * out, in}, kernel...)...), tr.noise(groups*out)
			y := graph.ConvND(graph.Slice(wide, -1, 1, groups*in+1), filters, bias, groups, w)
			y = graph.Hardtanh(graph.MulAdd(y, tr.noise(groups*out), tr.noise(y.Shape()...)), 0, 1)
			tr.check(t, e, graph.Concat(-1, y, tr.noise(y.Shape()...)))
			outputs, _ := tr.withGradients(y, wide, filters)
			tr.check(t, e, outputs[1:]...)
		})
	}
}

func testRandomNumbers(t *testing.T, e engine.Engine) {
	var tr trial
	keys := ir.Unwrap(tr.input([]float32{0, 0, 1<<24 - 1, 12345, 7, 1<<24 - 1}, 3, 2))
	y := tr.graph.Add(ir.Random, []int{3, 201, 167}, ir.Attr{Salt: 1<<31 - 5}, keys)
	got := tr.run(t, e, ir.Wrap[node](y))[0]
	golden.Close(t, "random numbers", got, evaluate(y, tr.given()), 0)

	var tenths [10]float64
	for _, u := range got {
		tenths[int(u*10)] += 10 / float64(len(got))
	}
	golden.Close(t, "their histogram", tenths[:], slices.Repeat([]float64{1}, 10), 0.03)
}
