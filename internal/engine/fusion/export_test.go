package fusion

import "testing"

// UseWideIndices makes kernels count in 64 bits, as they do for arrays too large to test.
func UseWideIndices(t *testing.T) {
	old := largestInt
	largestInt = 0
	t.Cleanup(func() { largestInt = old })
}
