#include "textflag.h"

// A prefetch reads nothing, and cannot fault, so the places need no check.
//
// func prefetch(memory []byte, indexes []uint32, size, offset int)
TEXT ·prefetch(SB), NOSPLIT, $0-64
	MOVQ  memory_base+0(FP), AX
	MOVQ  indexes_base+24(FP), SI
	MOVQ  indexes_len+32(FP), CX
	MOVQ  size+48(FP), BX
	ADDQ  offset+56(FP), AX
	TESTQ CX, CX
	JZ    done

next:
	MOVL       (SI), DX
	IMULQ      BX, DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $4, SI
	DECQ       CX
	JNZ        next

done:
	RET
