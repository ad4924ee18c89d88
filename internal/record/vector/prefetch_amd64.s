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

// func prefetchTexts(texts []string)
TEXT ·prefetchTexts(SB), NOSPLIT, $0-24
	MOVQ  texts_base+0(FP), SI
	MOVQ  texts_len+8(FP), CX
	TESTQ CX, CX
	JZ    done

next:
	MOVQ       (SI), AX
	MOVQ       8(SI), BX
	PREFETCHT0 (AX)
	PREFETCHT0 -1(AX)(BX*1)
	ADDQ       $16, SI
	DECQ       CX
	JNZ        next

done:
	RET
