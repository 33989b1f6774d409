package main

import (
	"fmt"
	"io"
	"math"
)

const signBit = 1 << 31

type elementwise struct {
	name   string
	arity  int
	unroll int
	pins   []float64
	body   func(x []vector) vector
}

func (e *emitter) maps() []elementwise {
	plain := func(o op) func([]vector) vector {
		return func(x []vector) vector { return e.apply(o, x[0], x[1]) }
	}
	comparison := func(t condition) func([]vector) vector {
		return func(x []vector) vector { return e.choose(x[0], t, x[1], e.constant(1), e.constant(0)) }
	}
	zero, zeroOne := []float64{0}, []float64{0, 1}

	return []elementwise{
		{"Add", 2, 4, nil, plain(add)},
		{"Sub", 2, 4, nil, plain(sub)},
		{"Mul", 2, 4, nil, plain(mul)},
		{"Div", 2, 1, nil, plain(div)},
		{"Max", 2, 2, nil, func(x []vector) vector { return e.extreme(maximum, x[0], x[1]) }},
		{"Min", 2, 2, nil, func(x []vector) vector { return e.extreme(minimum, x[0], x[1]) }},
		{"Less", 2, 2, zeroOne, comparison(less)},
		{"Equal", 2, 2, zeroOne, comparison(equal)},
		{"MulAdd", 3, 4, nil, func(x []vector) vector { return e.mulAdd(x[0], x[1], x[2]) }},
		{"Where", 3, 2, zero, func(x []vector) vector { return e.choose(x[0], equal, e.constant(0), x[2], x[1]) }},
		{"Gate", 2, 4, zero, func(x []vector) vector { return e.choose(x[0], lessEqual, e.constant(0), e.constant(0), x[1]) }},
		{"ReLU", 1, 4, zero, func(x []vector) vector { return e.apply(maximum, e.constant(0), x[0]) }},
		{"Neg", 1, 2, nil, func(x []vector) vector { return e.apply(xor, x[0], e.bits(signBit)) }},
		{"Abs", 1, 2, nil, func(x []vector) vector { return e.apply(and, x[0], e.bits(signBit-1)) }},
		{"Sqrt", 1, 1, nil, func(x []vector) vector { return e.unary(sqrt, x[0]) }},
		{"Exp", 1, 1, nil, func(x []vector) vector { return e.exp(x[0]) }},
		{"Log", 1, 1, nil, func(x []vector) vector { return e.log(x[0]) }},
		{"Floor", 1, 1, nil, func(x []vector) vector { return e.unary(floor, x[0]) }},
		{"Swish", 1, 1, nil, func(x []vector) vector { return e.apply(mul, x[0], e.sigmoid(x[0])) }},
		{"GELU", 1, 1, nil, func(x []vector) vector { return e.apply(mul, x[0], e.normalCDF(x[0], e.gaussian(x[0]))) }},
		{"Tanh", 1, 1, nil, func(x []vector) vector { return e.tanh(x[0]) }},
		{"SwishGrad", 2, 1, nil, func(x []vector) vector { return e.apply(mul, e.swishDerivative(x[0]), x[1]) }},
		{"GELUGrad", 2, 1, nil, func(x []vector) vector { return e.apply(mul, e.geluDerivative(x[0]), x[1]) }},
		{"RoundBFloat16", 1, 1, nil, func(x []vector) vector { return e.roundBFloat16(x[0]) }},
		{"RoundFloat16", 1, 1, nil, func(x []vector) vector { return e.unary(roundFloat16, x[0]) }},
	}
}

func (e *emitter) mapKernels(set io.Writer) {
	fmt.Fprintln(set, "Maps: [mapCount]MapFunc{")
	for _, m := range e.maps() {
		fmt.Fprintf(set, "%s: %s,\n", m.name, e.mapKernel(m))
	}
	// Networks take these only of a few angles.
	fmt.Fprintln(set, "Sin: portable.Maps[Sin],\nCos: portable.Maps[Cos],")
	fmt.Fprintln(set, "},")
}

// mapKernel emits a kernel.MapFunc.
func (e *emitter) mapKernel(m elementwise) string {
	return e.function(m.name, "func(dst, a, b, c []float32)", func() {
		var pointers []word
		for _, param := range []string{"dst", "a", "b", "c"}[:m.arity+1] {
			pointers = append(pointers, e.arg(param))
		}
		n := e.length("dst")
		e.setTail(n)
		for _, x := range m.pins {
			e.pin(bitsOf(x))
		}
		e.sweep(n, m.unroll, func(vectors int) {
			for v := range vectors {
				var x []vector
				for _, p := range pointers[1:] {
					x = append(x, e.load(e.at(p, v)))
				}
				e.store(m.body(x), e.at(pointers[0], v))
			}
		}, pointers...)
	})
}

// extreme is maximum or minimum with NaN kept from either side.
func (e *emitter) extreme(o op, a, b vector) vector {
	if e.keepsNaN {
		return e.apply(o, a, b)
	}
	return e.choose(a, isNaN, a, a, e.apply(o, a, b))
}

// roundBFloat16 rounds to nearest even: it adds just under half an ulp, and one more if the last bit kept is odd.
func (e *emitter) roundBFloat16(x vector) vector {
	odd := e.apply(and, e.shift(x, -16), e.bits(1))
	sum := e.apply(addInts, e.apply(addInts, x, e.bits(0x7fff)), odd)
	return e.choose(x, isNaN, x, x, e.apply(and, sum, e.bits(0xffff0000)))
}

// polynomial is Horner's rule on coefficients, highest power first.
func (e *emitter) polynomial(x vector, coefficients ...float64) vector {
	sum := e.constant(coefficients[0])
	for _, c := range coefficients[1:] {
		next := e.variable(bitsOf(c))
		e.accumulate(next, sum, x)
		sum = next
	}
	return sum
}

// ln2High has few enough bits that its product with an exponent is exact.
const (
	ln2High = 355.0 / 512
	ln2Low  = math.Ln2 - ln2High
)

// exp is by Cody-Waite range reduction: it splits x into n·ln 2 + r with |r| ≤ ln 2 / 2, and returns 2ⁿ·eʳ.
func (e *emitter) exp(x vector) vector {
	x = e.apply(minimum, e.constant(89), e.apply(maximum, e.constant(-104), x))
	n := e.unary(toInts, e.apply(mul, x, e.constant(math.Log2E)))
	whole := e.unary(toFloats, n)
	r := e.mulAdd(whole, e.constant(-ln2Low), e.mulAdd(whole, e.constant(-ln2High), x))
	y := e.polynomial(r, 1.0/5040, 1.0/720, 1.0/120, 1.0/24, 1.0/6, 1.0/2, 1, 1)
	if e.hasLdexp {
		return e.apply(ldexp, y, whole)
	}
	// 2ⁿ alone may be out of range where the product is not, so it comes in two halves.
	half := e.shift(n, -1)
	for _, power := range []vector{half, e.apply(subInts, n, half)} {
		y = e.apply(mul, y, e.shift(e.apply(addInts, power, e.bits(127)), 23))
	}
	return y
}

// log splits x into 2ⁿ·m with m in [√½, √2), and returns n·ln 2 + 2·atanh((m-1)/(m+1)).
func (e *emitter) log(x vector) vector {
	n := e.shift(e.apply(subInts, x, e.constant(math.Sqrt2/2)), -23)
	m := e.apply(subInts, x, e.shift(n, 23))
	s := e.apply(div, e.apply(sub, m, e.constant(1)), e.apply(add, m, e.constant(1)))
	y := e.apply(mul, s, e.polynomial(e.apply(mul, s, s), 2.0/9, 2.0/7, 2.0/5, 2.0/3, 2))
	whole := e.unary(toFloats, n)
	y = e.mulAdd(whole, e.constant(ln2High), e.mulAdd(whole, e.constant(ln2Low), y))

	y = e.choose(x, less, e.constant(math.Inf(1)), y, x)
	y = e.choose(x, equal, e.constant(0), e.constant(math.Inf(-1)), y)
	return e.choose(x, less, e.constant(0), e.constant(math.NaN()), y)
}

func (e *emitter) sigmoid(x vector) vector {
	sum := e.apply(add, e.exp(e.apply(xor, x, e.bits(signBit))), e.constant(1))
	return e.apply(div, e.constant(1), sum)
}

// tanh is 1 - 2/(e²ˣ + 1), or a Padé approximant near 0, where that would cancel.
func (e *emitter) tanh(x vector) vector {
	sum := e.apply(add, e.exp(e.apply(add, x, x)), e.constant(1))
	far := e.apply(sub, e.constant(1), e.apply(div, e.constant(2), sum))
	square := e.apply(mul, x, x)
	near := e.apply(div, e.apply(mul, x, e.polynomial(square, 1, 105, 945)), e.polynomial(square, 15, 420, 945))
	return e.choose(square, less, e.constant(0.5), near, far)
}

func (e *emitter) swishDerivative(x vector) vector {
	s := e.sigmoid(x)
	return e.apply(mul, s, e.mulAdd(x, e.apply(sub, e.constant(1), s), e.constant(1)))
}

// gaussian is exp(-x²/2).
func (e *emitter) gaussian(x vector) vector {
	return e.exp(e.apply(mul, x, e.apply(mul, x, e.constant(-0.5))))
}

// normalCDF is Φ(x) to within 10⁻⁷, by formula 7.1.26 of Abramowitz and Stegun.
func (e *emitter) normalCDF(x, gaussian vector) vector {
	size := e.apply(and, x, e.bits(signBit-1))
	t := e.apply(div, e.constant(1), e.mulAdd(size, e.constant(0.3275911/math.Sqrt2), e.constant(1)))
	series := e.polynomial(t, 1.061405429/2, -1.453152027/2, 1.421413741/2, -0.284496736/2, 0.254829592/2)
	tail := e.apply(mul, e.apply(mul, series, t), gaussian)
	return e.choose(x, less, e.constant(0), tail, e.apply(sub, e.constant(1), tail))
}

func (e *emitter) geluDerivative(x vector) vector {
	gaussian := e.gaussian(x)
	return e.mulAdd(e.apply(mul, x, e.constant(1/(math.Sqrt2*math.SqrtPi))), gaussian, e.normalCDF(x, gaussian))
}
