// Package tensor is an array on the host, as engines and files exchange it.
package tensor

import "math"

// A Tensor is dense and row-major.
type Tensor struct {
	Shape  []int
	Values []float32
}

// Finite reports whether no value is infinite or NaN.
func Finite(values []float32) bool {
	for _, x := range values {
		if !(math.Abs(float64(x)) <= math.MaxFloat32) {
			return false
		}
	}
	return true
}
