//go:build !linux

package native

import "unsafe"

// allocate returns n zeros from the Go heap that start on a cache line.
func allocate(n int) ([]float32, error) {
	floats := make([]float32, n+lineFloats)
	skip := int(-uintptr(unsafe.Pointer(&floats[0])) / 4 % lineFloats)
	return floats[skip:][:n:n], nil
}

func free([]float32) {}
