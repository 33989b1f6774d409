package ir

import "math"

// A Type is a dtype. Only the mixed-precision transform makes nodes
// of the narrow, 16-bit types. Their operations accumulate in float32, and round their result.
type Type uint8

// The types.
const (
	Float32 Type = iota
	BFloat16
	Float16
)

// Round rounds to the nearest value that a type holds, ties to even.
func (t Type) Round(x float32) float32 {
	if t == Float32 || x != x {
		return x
	}
	digits, lowest, largest := 8, -125, 0x1.fep127
	if t == Float16 {
		digits, lowest, largest = 11, -13, 65504
	}
	_, exponent := math.Frexp(float64(x))
	unit := math.Ldexp(1, max(exponent, lowest)-digits)
	rounded := math.RoundToEven(float64(x)/unit) * unit
	if math.Abs(rounded) > largest {
		rounded = math.Copysign(math.Inf(1), rounded)
	}
	return float32(rounded)
}
