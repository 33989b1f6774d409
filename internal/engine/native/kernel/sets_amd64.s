//go:build !purego

#include "textflag.h"

// func floatMode() uint32
TEXT ·floatMode(SB), NOSPLIT, $0-4
	STMXCSR ret+0(FP)
	RET

// func RestoreFloatMode(mode uint32)
TEXT ·RestoreFloatMode(SB), NOSPLIT, $0-4
	LDMXCSR mode+0(FP)
	RET

TEXT ·Pause(SB), NOSPLIT, $0-0
	PAUSE
	RET
