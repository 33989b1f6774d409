// Package parity serves tests that compare graph code with its PyTorch reference: results, the
// gradient of every parameter and input, and new buffers, on each engine. Both sides make
// weights and inputs from their names, and a golden file has only digests of what comes out.
// The other side is reference/testutil/parity.py, which computes in float64.
package parity

import (
	"hash/crc32"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/engine"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/ir/trace"
	"github.com/stipple-ml/stipple/internal/testutil/golden"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

const inputs = "input"

// Input returns numbers in [-1, 1) that depend on the name. Their gradient is compared too.
func Input(s nn.Scope, name string, shape ...int) graph.Node {
	return s.In(inputs).Param(name, nn.Constant(0), shape...)
}

// Between is [Input], moved to lie from low to high.
func Between(s nn.Scope, name string, low, high float64, shape ...int) graph.Node {
	return graph.Shift(graph.Scale(Input(s, name, shape...), (high-low)/2), (high+low)/2)
}

func isInput(v *trace.Variable) bool { return strings.HasPrefix(v.Name, inputs+".") }

func noise(name string, n int) []float32 {
	return golden.Noise(int(crc32.ChecksumIEEE([]byte(name))), n)
}

// Seeded gives a variable a value that keeps signals alive through deep networks.
func Seeded(v *trace.Variable) tensor.Tensor {
	scale, offset := 0.1, 0.0
	switch {
	case isInput(v):
		scale = 1
	case len(v.Shape) > 1:
		scale = math.Sqrt(6 / float64(ir.Size(v.Shape[1:])))
	case !strings.HasSuffix(v.Name, "bias") && !strings.HasSuffix(v.Name, "mean"):
		scale, offset = 0.5, 1
	}
	values := noise(v.Name, ir.Size(v.Shape))
	for i, x := range values {
		values[i] = float32(float64(x)*scale + offset)
	}
	return tensor.Tensor{Shape: v.Shape, Values: values}
}

// Check compares a case in a golden file, to within tolerance × the largest value of each array.
// The gradients are those of a random mixture of all the results, if the file has any.
func Check(t *testing.T, path, name string, tolerance float64, n Network) {
	file := testenv.Must(safetensors.Decode(testenv.Must(os.ReadFile(path))))
	want, largestGradient := map[string][]float32{}, 0.0
	for key, value := range file.Tensors {
		if key, ok := strings.CutPrefix(key, name+"/"); ok {
			want[key] = value.Values
			if strings.HasPrefix(key, "gradient/") {
				largestGradient = max(largestGradient, largest(value.Values))
			}
		}
	}
	build := n.Build
	n.Build = func(s nn.Scope) task.Nodes { return withGradients(s, build(s), largestGradient > 0) }
	t.Run(name, func(t *testing.T) {
		OnEachEngine(t, func(t *testing.T, e engine.Engine) {
			got := n.Run(t, e)
			keys := slices.Sorted(maps.Keys(got))
			if wanted := slices.Sorted(maps.Keys(want)); !slices.Equal(keys, wanted) {
				t.Fatalf("there are %v, want %v", keys, wanted)
			}
			worst, where := 0.0, ""
			for _, key := range keys {
				scale := largest(want[key])
				if scale == 0 && strings.HasPrefix(key, "gradient/") { // terms that cancel, as for a bias before a norm
					scale = largestGradient
				}
				for i, x := range digest(got[key].Values, len(want[key])) {
					if miss := math.Abs(x - float64(want[key][i])); miss != 0 && !(miss/scale <= worst) && !math.IsNaN(worst) {
						worst, where = miss/scale, key
					}
				}
			}
			t.Logf("the largest error is %.1e, in %s", worst, where)
			if !(worst <= tolerance) {
				t.Fail()
			}
		})
	})
}

// withGradients adds gradients and new buffers to a network's results.
func withGradients(s nn.Scope, results task.Nodes, gradients bool) task.Nodes {
	all, mixture := task.Nodes{}, graph.Node{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		x := results[name]
		all["result/"+name] = x
		part := graph.Sum(graph.Mul(x, x.Const(noise(name, x.Size()), x.Shape()...)))
		if mixture.Present() {
			mixture = graph.Add(mixture, part)
		} else {
			mixture = part
		}
	}
	var names []string
	var params []graph.Node
	for _, v := range trace.Unwrap(s).Variables {
		x := ir.Wrap[graph.Node](v.Node)
		if v.Changed {
			all["buffer/"+v.Name] = x
		} else if !v.Buffer && gradients {
			names, params = append(names, v.Name), append(params, x)
		}
	}
	for i, gradient := range graph.Grad(mixture, params...) {
		all["gradient/"+names[i]] = gradient
	}
	return all
}

// digest folds values into n random sums, unless there are just n. Every value counts.
func digest(values []float32, n int) []float64 {
	sums := make([]float64, n)
	weights := noise("digest", len(values))
	for i, x := range values {
		if len(values) == n {
			weights[i] = 1
		}
		sums[i%n] += float64(x) * float64(weights[i])
	}
	return sums
}

func largest(values []float32) float64 {
	return float64(max(slices.Max(values), -slices.Min(values)))
}

// Noise is numbers in [-1, 1) that depend on the name, times a scale and plus an offset.
func Noise(name string, scale, offset float32, shape ...int) []float32 {
	values := noise(name, ir.Size(shape))
	for i, x := range values {
		values[i] = x*scale + offset
	}
	return values
}

// Sparse is [Noise] of [..., channels], with every third pixel unknown.
func Sparse(name string, scale, offset float32, shape ...int) []float32 {
	values := Noise(name, scale, offset, shape...)
	for i := range values {
		if i/shape[len(shape)-1]%3 == 0 {
			values[i] = float32(math.Inf(1))
		}
	}
	return values
}

// Tensors reads a golden file.
func Tensors(path string) map[string]tensor.Tensor {
	return testenv.Must(safetensors.Decode(testenv.Must(os.ReadFile(path)))).Tensors
}

// Total adds up the means of some terms.
func Total(terms []task.Term) graph.Node {
	total := terms[0].Sum.Scalar(0)
	for _, term := range terms {
		total = graph.Add(total, graph.Reshape(graph.Div(term.Sum, term.Count)))
	}
	return total
}

// Numbered names some results 0, 1 and so on.
func Numbered(list []graph.Node) task.Nodes {
	nodes := task.Nodes{}
	for i, x := range list {
		nodes[strconv.Itoa(i)] = x
	}
	return nodes
}
