package conformance

import (
	"math"
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// An oracle is the reference implementation: it evaluates nodes in float64 by the plainest loops. It is the definition
// of each operation, and far too slow to be an engine.
type oracle map[*ir.Node][][]float64

// evaluate returns the value of root, given those of the inputs and variables.
func evaluate(root *ir.Node, given map[*ir.Node][]float64) []float64 {
	return oracle{}.evaluate(root, given)
}

// evaluate keeps what it finds, for later calls.
func (o oracle) evaluate(root *ir.Node, given map[*ir.Node][]float64) []float64 {
	for _, n := range ir.Needed(root) {
		if o[n] != nil {
			continue
		}
		if values, ok := given[n]; ok {
			o[n] = [][]float64{values}
		} else {
			o[n] = o.compute(n)
		}
		if n.Type != ir.Float32 {
			rounded := slices.Clone(o[n][0])
			for i, x := range rounded {
				rounded[i] = float64(n.Type.Round(float32(x)))
			}
			o[n][0] = rounded
		}
	}
	return o[root][0]
}

// each visits the positions of a shape in order.
func each(shape []int, visit func(i int, at []int)) {
	at := make([]int, len(shape))
	for i := range ir.Size(shape) {
		visit(i, at)
		for axis := len(shape) - 1; axis >= 0; axis-- {
			at[axis]++
			if at[axis] < shape[axis] {
				break
			}
			at[axis] = 0
		}
	}
}

// index finds a position in an array that may be broadcast to it.
func index(shape, at []int) (i int) {
	for axis, n := range shape {
		i = i*n + min(at[len(at)-len(shape)+axis], n-1)
	}
	return i
}

func (o oracle) compute(n *ir.Node) [][]float64 {
	y := make([]float64, ir.Size(n.Shape))
	var x [][]float64
	for _, input := range n.Inputs {
		x = append(x, o[input][0])
	}
	switch n.Op {
	case ir.Const:
		y = widen(n.Values)
	case ir.Pick:
		y = o[n.Inputs[0]][n.Output]
	case ir.Reshape, ir.StopGradient, ir.AllReduce, ir.Cast:
		y = x[0]
	case ir.Sum, ir.ReduceMax:
		reduce(n, y, x[0])
	case ir.Permute, ir.Slice, ir.Pad, ir.Concat, ir.Flip:
		rearrange(n, y, x)
	case ir.ArgMax, ir.Softmax, ir.LogSoftmax:
		alongLastAxis(n, y, x[0])
	case ir.Conv, ir.ConvGradInput, ir.ConvGradWeight:
		convolve(n, y, x)
	case ir.MatMul:
		matMul(n, y, x)
	case ir.Attention, ir.AttentionGrad:
		return attention(n, x)
	case ir.MaxPool:
		return maxPool(n, x[0])
	case ir.Unpool:
		for i, where := range x[1] {
			y[int(where)] += x[0][i]
		}
	case ir.UnpoolGrad:
		for i, where := range x[1] {
			y[i] = x[0][int(where)]
		}
	case ir.Reflect, ir.ReflectGrad:
		reflect(n, y, x[0])
	case ir.Gather, ir.ScatterAdd:
		gather(n, y, x[0], x[1])
	case ir.AvgPool, ir.AvgPoolGrad:
		avgPool(n, y, x[0])
	case ir.Resize, ir.ResizeGrad:
		resize(n, y, x[0])
	case ir.Correlate, ir.CorrelateGradA, ir.CorrelateGradB:
		correlate(n, y, x)
	case ir.Sample, ir.SampleGradImage, ir.SampleGradPositions:
		sample(n, y, x)
	case ir.BatchNorm:
		return batchNorm(x[0], x[1], x[2], n.Epsilon)
	case ir.BatchNormGrad:
		return batchNormGrad(x[0], x[1], x[2], x[3], x[4], n.Epsilon)
	case ir.GroupNorm:
		return groupNorm(n, x[0], x[1], x[2])
	case ir.GroupNormGrad:
		return groupNormGrad(n, x[0], x[1], x[2], x[3], x[4])
	case ir.Hardtanh:
		for i, v := range x[0] {
			y[i] = min(max(v, n.Low), n.High)
		}
	case ir.HardtanhGrad:
		for i, v := range x[0] {
			y[i] = choose(v <= n.Low || v >= n.High, 0, x[1][i])
		}
	case ir.AdamW:
		return adamW(x, n.Adam)
	case ir.Bincount:
		for _, v := range x[0] {
			if v >= 0 && v < float64(len(y)) && v == math.Floor(v) {
				y[int(v)]++
			}
		}
	case ir.Random:
		size := ir.Size(n.Shape[1:])
		for i := range y {
			y[i] = float64(ir.Uniform(uint32(x[0][i/size*2]), uint32(x[0][i/size*2+1]), n.Salt, uint32(i%size)))
		}
	default:
		each(n.Shape, func(i int, at []int) {
			var v [3]float64
			for k, input := range n.Inputs {
				v[k] = x[k][index(input.Shape, at)]
			}
			y[i] = elementwise[n.Op](v[0], v[1], v[2])
		})
	}
	return [][]float64{y}
}

func widen(values []float32) []float64 {
	wide := make([]float64, len(values))
	for i, v := range values {
		wide[i] = float64(v)
	}
	return wide
}

func choose(condition bool, yes, no float64) float64 {
	if condition {
		return yes
	}
	return no
}

func sigmoid(x float64) float64   { return 1 / (1 + math.Exp(-x)) }
func normalCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

var elementwise = map[ir.Op]func(a, b, c float64) float64{
	ir.Broadcast: func(a, _, _ float64) float64 { return a },
	ir.Neg:       func(a, _, _ float64) float64 { return -a },
	ir.Abs:       func(a, _, _ float64) float64 { return math.Abs(a) },
	ir.Exp:       func(a, _, _ float64) float64 { return math.Exp(a) },
	ir.Log:       func(a, _, _ float64) float64 { return math.Log(a) },
	ir.Sqrt:      func(a, _, _ float64) float64 { return math.Sqrt(a) },
	ir.ReLU:      func(a, _, _ float64) float64 { return max(a, 0) },
	ir.Sigmoid:   func(a, _, _ float64) float64 { return sigmoid(a) },
	ir.Floor:     func(a, _, _ float64) float64 { return math.Floor(a) },
	ir.Sin:       func(a, _, _ float64) float64 { return math.Sin(a) },
	ir.Cos:       func(a, _, _ float64) float64 { return math.Cos(a) },
	ir.ELU:       func(a, _, _ float64) float64 { return choose(a > 0, a, math.Expm1(a)) },
	ir.Softplus:  func(a, _, _ float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) },
	ir.Swish:     func(a, _, _ float64) float64 { return a * sigmoid(a) },
	ir.GELU:      func(a, _, _ float64) float64 { return a * normalCDF(a) },
	ir.Tanh:      func(a, _, _ float64) float64 { return math.Tanh(a) },
	ir.SwishGrad: func(a, b, _ float64) float64 { return b * sigmoid(a) * (1 + a*sigmoid(-a)) },
	ir.GELUGrad:  func(a, b, _ float64) float64 { return b * (normalCDF(a) + a*math.Exp(-a*a/2)/math.Sqrt(2*math.Pi)) },
	ir.Add:       func(a, b, _ float64) float64 { return a + b },
	ir.Sub:       func(a, b, _ float64) float64 { return a - b },
	ir.Mul:       func(a, b, _ float64) float64 { return a * b },
	ir.Div:       func(a, b, _ float64) float64 { return a / b },
	ir.Max:       func(a, b, _ float64) float64 { return max(a, b) },
	ir.Min:       func(a, b, _ float64) float64 { return min(a, b) },
	ir.Less:      func(a, b, _ float64) float64 { return choose(a < b, 1, 0) },
	ir.Equal:     func(a, b, _ float64) float64 { return choose(a == b, 1, 0) },
	ir.Gate:      func(a, b, _ float64) float64 { return choose(a <= 0, 0, b) },
	ir.MulAdd:    func(a, b, c float64) float64 { return a*b + c },
	ir.Where:     func(a, b, c float64) float64 { return choose(a != 0, b, c) },
}

func reduce(n *ir.Node, y, x []float64) {
	for i := range y {
		y[i] = choose(n.Op == ir.Sum, 0, math.Inf(-1))
	}
	each(n.Inputs[0].Shape, func(i int, at []int) {
		to := &y[index(n.Shape, at)]
		*to = choose(n.Op == ir.Sum, *to+x[i], max(*to, x[i]))
	})
}

func rearrange(n *ir.Node, y []float64, x [][]float64) {
	moved := func(at, by []int) []int {
		at = slices.Clone(at)
		for axis := range at {
			at[axis] += by[axis]
		}
		return at
	}
	from := make([]int, len(n.Shape))
	switch n.Op {
	case ir.Permute:
		each(n.Shape, func(i int, at []int) {
			for to, axis := range n.Axes {
				from[axis] = at[to]
			}
			y[i] = x[0][index(n.Inputs[0].Shape, from)]
		})
	case ir.Flip:
		each(n.Shape, func(i int, at []int) {
			copy(from, at)
			for _, axis := range n.Axes {
				from[axis] = n.Shape[axis] - 1 - at[axis]
			}
			y[i] = x[0][index(n.Shape, from)]
		})
	case ir.Slice:
		each(n.Shape, func(i int, at []int) { y[i] = x[0][index(n.Inputs[0].Shape, moved(at, n.Offset))] })
	case ir.Pad:
		each(n.Inputs[0].Shape, func(i int, at []int) { y[index(n.Shape, moved(at, n.Offset))] = x[0][i] })
	default:
		for k, input := range n.Inputs {
			each(input.Shape, func(i int, at []int) { y[index(n.Shape, moved(at, from))] = x[k][i] })
			from[n.Axis] += input.Shape[n.Axis]
		}
	}
}

func alongLastAxis(n *ir.Node, y, x []float64) {
	width := n.Inputs[0].Shape[len(n.Shape)-1]
	for r := range len(x) / width {
		row := x[r*width:][:width]
		largest, sum := slices.Max(row), 0.0
		if n.Op == ir.ArgMax {
			y[r] = float64(slices.Index(row, largest))
			continue
		}
		for _, v := range row {
			sum += math.Exp(v - largest)
		}
		for i, v := range row {
			y[r*width+i] = choose(n.Op == ir.Softmax, math.Exp(v-largest)/sum, v-largest-math.Log(sum))
		}
	}
}
