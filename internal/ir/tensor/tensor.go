// Package tensor is an array on the host, as engines and files exchange it.
package tensor

import "math"

// A Tensor is dense and row-major.
type Tensor struct {
	Shape  []int
	Values []float32
}

// Finite reports whether no value is infinite or NaN.
func Finite[T float32 | float64](values ...T) bool {
	for _, x := range values {
		if x*0 != 0 {
			return false
		}
	}
	return true
}

// FromHalf widens an IEEE float16.
func FromHalf(bits uint16) float32 {
	exponent := int(bits >> 10 & 31)
	fraction := float64(bits & 1023)
	x := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		x = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		x = math.Inf(1)
	case exponent == 31:
		x = math.NaN()
	}
	if bits>>15 == 1 {
		x = -x
	}
	return float32(x)
}
