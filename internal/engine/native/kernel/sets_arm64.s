//go:build !purego

#include "textflag.h"

// func floatMode() uint32
TEXT ·floatMode(SB), NOSPLIT, $0-4
	MRS  FPCR, R0
	MOVW R0, ret+0(FP)
	RET

// func RestoreFloatMode(mode uint32)
TEXT ·RestoreFloatMode(SB), NOSPLIT, $0-4
	MOVWU mode+0(FP), R0
	MSR   R0, FPCR
	RET

TEXT ·Pause(SB), NOSPLIT, $0-0
	YIELD
	RET
