package graph

import (
	"slices"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Neg is -x.
func Neg(x Node) Node { return elementwise(ir.Neg, x) }

// Abs is |x|, with gradient 0 at 0.
func Abs(x Node) Node { return elementwise(ir.Abs, x) }

// Exp is eˣ.
func Exp(x Node) Node { return elementwise(ir.Exp, x) }

// Log is the natural logarithm.
func Log(x Node) Node { return elementwise(ir.Log, x) }

// Sqrt is √x, with gradient 0 at 0 so that norms are safe in losses.
func Sqrt(x Node) Node { return elementwise(ir.Sqrt, x) }

// ReLU is max(x, 0), with gradient 0 at 0.
func ReLU(x Node) Node { return elementwise(ir.ReLU, x) }

// Sigmoid is 1 / (1 + e⁻ˣ).
func Sigmoid(x Node) Node { return elementwise(ir.Sigmoid, x) }

// ELU is x where x > 0, else eˣ - 1.
func ELU(x Node) Node { return elementwise(ir.ELU, x) }

// Softplus is log(1 + eˣ), without its overflow.
func Softplus(x Node) Node { return elementwise(ir.Softplus, x) }

// Swish is x · [Sigmoid](x), also known as SiLU.
func Swish(x Node) Node { return elementwise(ir.Swish, x) }

// GELU is x · Φ(x), with the normal distribution's Φ itself and not its tanh approximation.
func GELU(x Node) Node { return elementwise(ir.GELU, x) }

// Sin is the sine of x radians.
func Sin(x Node) Node { return elementwise(ir.Sin, x) }

// Cos is the cosine of x radians.
func Cos(x Node) Node { return elementwise(ir.Cos, x) }

// Floor rounds down to a whole number. No gradient flows through it.
func Floor(x Node) Node { return elementwise(ir.Floor, x) }

// Add is a + b.
func Add(a, b Node) Node { return elementwise(ir.Add, a, b) }

// Sub is a - b.
func Sub(a, b Node) Node { return elementwise(ir.Sub, a, b) }

// Mul is a · b.
func Mul(a, b Node) Node { return elementwise(ir.Mul, a, b) }

// Div is a / b.
func Div(a, b Node) Node { return elementwise(ir.Div, a, b) }

// Max is the larger of a and b. A tie shares the gradient equally.
func Max(a, b Node) Node { return elementwise(ir.Max, a, b) }

// Min is the smaller of a and b. A tie shares the gradient equally.
func Min(a, b Node) Node { return elementwise(ir.Min, a, b) }

// Less is 1 where a < b, else 0.
func Less(a, b Node) Node { return elementwise(ir.Less, a, b) }

// Equal is 1 where a = b, else 0.
func Equal(a, b Node) Node { return elementwise(ir.Equal, a, b) }

// MulAdd is a · b + c.
func MulAdd(a, b, c Node) Node { return elementwise(ir.MulAdd, a, b, c) }

// Where is yes where condition is not 0, else no. Unlike a product with a mask,
// it keeps out an infinity or NaN on the side that is not chosen.
func Where(condition, yes, no Node) Node { return elementwise(ir.Where, condition, yes, no) }

// Scale is x · factor.
func Scale(x Node, factor float64) Node {
	if factor == 1 && !x.verbatim() {
		return x
	}
	return Mul(x, x.Scalar(factor))
}

// Shift is x + offset.
func Shift(x Node, offset float64) Node { return Add(x, x.Scalar(offset)) }

func elementwise(op ir.Op, inputs ...Node) Node {
	shape := inputs[0].Shape()
	for _, x := range inputs[1:] {
		joint, ok := broadcastShapes(shape, x.Shape())
		if !ok {
			x.fail("%s: shapes %v and %v do not broadcast", op, shape, x.Shape())
		}
		shape = joint
	}
	return apply(op, shape, ir.Attr{}, inputs...)
}

func broadcastShapes(a, b []int) (joint []int, ok bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	joint = slices.Clone(a)
	tail := joint[len(a)-len(b):]
	for i, n := range b {
		if n != 1 && tail[i] != 1 && n != tail[i] {
			return nil, false
		}
		tail[i] = max(tail[i], n)
	}
	return joint, true
}
