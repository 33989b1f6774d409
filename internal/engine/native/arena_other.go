//go:build !linux

package native

func allocate(n int) ([]float32, error) { return aligned(n), nil }

func free([]float32) {}
