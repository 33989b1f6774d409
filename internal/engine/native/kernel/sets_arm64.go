//go:build !purego

package kernel

// Every arm64 processor that Go runs on has NEON.
func vectorSets() []*Set { return []*Set{&neon} }

// FlushSubnormals makes the calling thread treat subnormal floats as zero, as it does on
// x86. The goroutine must stay locked to its thread until it hands the result to [RestoreFloatMode].
func FlushSubnormals() (previous uint32) {
	const flushToZero = 1 << 24
	previous = floatMode()
	RestoreFloatMode(previous | flushToZero)
	return previous
}

func floatMode() uint32

// RestoreFloatMode undoes [FlushSubnormals].
func RestoreFloatMode(mode uint32)

// Pause tells the processor that this is a spin loop.
func Pause()
