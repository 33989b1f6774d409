package graph

import (
	"math"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Tanh is the hyperbolic tangent.
func Tanh(x Node) Node { return elementwise(ir.Tanh, x) }

// LeakyReLU is x where x > 0, else slope · x.
func LeakyReLU(x Node, slope float64) Node { return PReLU(x, x.Scalar(slope)) }

// PReLU is [LeakyReLU] with slopes that broadcast, such as one for each channel.
func PReLU(x, slopes Node) Node { return Mul(x, Where(Less(x.Scalar(0), x), x.Scalar(1), slopes)) }

// Hardtanh clamps x to a range, with gradient 0 at its ends. From 0 to 6, it is ReLU6.
func Hardtanh(x Node, low, high float64) Node {
	if !(low <= high) {
		x.fail("hardtanh: the range from %v to %v is empty", low, high)
	}
	return apply(ir.Hardtanh, x.Shape(), ir.Attr{Low: low, High: high}, x)
}

// Hardsigmoid rises in a straight line from 0 at -3 to 1 at 3.
func Hardsigmoid(x Node) Node { return Scale(Hardtanh(Shift(x, 3), 0, 6), 1.0/6) }

// Hardswish is x · [Hardsigmoid](x).
func Hardswish(x Node) Node { return Mul(x, Hardsigmoid(x)) }

// Mish is x · [Tanh]([Softplus](x)).
func Mish(x Node) Node { return Mul(x, Tanh(Softplus(x))) }

// GELUTanh is the tanh approximation of [GELU].
func GELUTanh(x Node) Node {
	// (1 + tanh u) / 2 is the sigmoid of 2u, which does not cancel.
	slope := 2 * math.Sqrt(2/math.Pi)
	return Mul(x, Sigmoid(Mul(x, MulAdd(Mul(x, x), x.Scalar(0.044715*slope), x.Scalar(slope)))))
}
