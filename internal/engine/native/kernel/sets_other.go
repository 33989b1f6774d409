//go:build !(amd64 || arm64) || purego

package kernel

func vectorSets() []*Set { return nil }

// FlushSubnormals does nothing on this platform.
func FlushSubnormals() (previous uint32) { return 0 }

// RestoreFloatMode does nothing on this platform.
func RestoreFloatMode(uint32) {}

// Pause does nothing on this platform.
func Pause() {}
