//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func vectorSets() []*Set {
	var sets []*Set
	if cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512BW {
		set := avx512
		if cpu.X86.HasAVX512BF16 {
			set.bf16 = &avx512BF16
		}
		sets = append(sets, &set)
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		sets = append(sets, &avx2)
	}
	return sets
}

// FlushSubnormals sets FTZ and DAZ, so that the calling thread treats subnormal (denormal) floats as zero:
// many processors take a hundred times longer over them. The goroutine must stay
// locked to its thread until it hands the result to [RestoreFloatMode].
func FlushSubnormals() (previous uint32) {
	const flushResults, zeroOperands = 1 << 15, 1 << 6
	previous = floatMode()
	RestoreFloatMode(previous | flushResults | zeroOperands)
	return previous
}

func floatMode() uint32

// RestoreFloatMode undoes [FlushSubnormals].
func RestoreFloatMode(mode uint32)

// Pause tells the processor that this is a spin loop, which leaves the core to its other hyperthread.
func Pause()
