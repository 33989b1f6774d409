// Package golden serves tests that compare with values from PyTorch. Both sides
// make their inputs with the same hash, so only results are stored.
package golden

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/stipple-ml/stipple/internal/ir"
)

// Noise returns n numbers in [-1, 1). reference/testutil/noise.py gives the same.
func Noise(seed, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = 2*ir.Uniform(uint32(seed), 0, 0, uint32(i)) - 1
	}
	return values
}

// Close fails unless each error is within tolerance × the largest wanted magnitude.
// Where a wanted value is not finite, the other must be the same.
func Close[A, B float32 | float64](t testing.TB, what string, got []A, want []B, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	scale := 0.0
	for _, w := range want {
		if size := math.Abs(float64(w)); size < math.Inf(1) {
			scale = max(scale, size)
		}
	}
	for i := range want {
		g, w := float64(got[i]), float64(want[i])
		if g == w || math.IsNaN(g) && math.IsNaN(w) || math.Abs(g-w) <= tolerance*scale {
			continue
		}
		t.Fatalf("%s: element %d of %d is %v, want %v (error %.2g of the largest value)",
			what, i, len(want), g, w, math.Abs(g-w)/scale)
	}
}

// Cases reads a JSON list written by a script in reference/golden.
func Cases[T any](t testing.TB, path string) (cases []T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &cases)
	}
	if err != nil || len(cases) == 0 {
		t.Fatalf("%s has %d cases: %v", path, len(cases), err)
	}
	return cases
}
