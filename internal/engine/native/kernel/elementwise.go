package kernel

import (
	"math"

	"github.com/stipple-ml/stipple/internal/ir"
)

// A Map names an elementwise kernel.
type Map uint8

// The elementwise kernels. Comparisons give 1 or 0.
const (
	Add Map = iota
	Sub
	Mul
	Div
	Max
	Min
	Less
	Equal
	MulAdd // a*b + c
	Where  // b where a is not 0, else c
	Gate   // ReLU's gradient: 0 where a ≤ 0, else b
	ReLU
	Neg
	Abs
	Sqrt
	Exp
	Log
	Floor
	Sin
	Cos
	Swish
	GELU
	Tanh
	SwishGrad // the derivative at a, times b
	GELUGrad  // likewise
	RoundBFloat16
	RoundFloat16
	mapCount
)

// A MapFunc sets dst[i] from a[i], b[i] and c[i]. The operands that it uses are
// at least as long as dst, and dst may be one of them.
type MapFunc func(dst, a, b, c []float32)

var portable = Set{
	Name: "portable",
	Maps: [mapCount]MapFunc{
		Add:   binary(func(a, b float32) float32 { return a + b }),
		Sub:   binary(func(a, b float32) float32 { return a - b }),
		Mul:   binary(func(a, b float32) float32 { return a * b }),
		Div:   binary(func(a, b float32) float32 { return a / b }),
		Max:   binary(func(a, b float32) float32 { return max(a, b) }),
		Min:   binary(func(a, b float32) float32 { return min(a, b) }),
		Less:  binary(func(a, b float32) float32 { return choose(a < b, 1, 0) }),
		Equal: binary(func(a, b float32) float32 { return choose(a == b, 1, 0) }),
		Gate:  binary(func(a, b float32) float32 { return choose(a <= 0, 0, b) }),
		MulAdd: func(dst, a, b, c []float32) {
			for i := range dst {
				dst[i] = a[i]*b[i] + c[i]
			}
		},
		Where: func(dst, a, b, c []float32) {
			for i := range dst {
				dst[i] = choose(a[i] != 0, b[i], c[i])
			}
		},
		ReLU:  unary(func(a float64) float64 { return max(a, 0) }),
		Neg:   unary(func(a float64) float64 { return -a }),
		Abs:   unary(math.Abs),
		Sqrt:  unary(math.Sqrt),
		Exp:   unary(math.Exp),
		Log:   unary(math.Log),
		Floor: unary(math.Floor),
		Sin:   unary(math.Sin),
		Cos:   unary(math.Cos),
		Tanh:  unary(math.Tanh),

		Swish:     unary(func(a float64) float64 { return a * sigmoid(a) }),
		GELU:      unary(func(a float64) float64 { return a * normalCDF(a) }),
		SwishGrad: gradient(func(a float64) float64 { return sigmoid(a) * (1 + a*(1-sigmoid(a))) }),
		GELUGrad:  gradient(func(a float64) float64 { return normalCDF(a) + a*math.Exp(-a*a/2)/(math.Sqrt2*math.SqrtPi) }),

		RoundBFloat16: unary(func(a float64) float64 { return float64(ir.BFloat16.Round(float32(a))) }),
		RoundFloat16:  unary(func(a float64) float64 { return float64(ir.Float16.Round(float32(a))) }),
	},
}

func unary(f func(float64) float64) MapFunc {
	return func(dst, a, _, _ []float32) {
		for i := range dst {
			dst[i] = float32(f(float64(a[i])))
		}
	}
}

func binary(f func(a, b float32) float32) MapFunc {
	return func(dst, a, b, _ []float32) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
}

func gradient(slope func(float64) float64) MapFunc {
	return binary(func(a, b float32) float32 { return float32(slope(float64(a))) * b })
}

func sigmoid(x float64) float64   { return 1 / (1 + math.Exp(-x)) }
func normalCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

func choose(condition bool, yes, no float32) float32 {
	if condition {
		return yes
	}
	return no
}
