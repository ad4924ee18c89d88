#include "textflag.h"

// SPREAD fills each of Y8 to Y11 with one byte of the set that AX points to.
#define SPREAD \
	VPBROADCASTB 0(AX), Y8;  \
	VPBROADCASTB 1(AX), Y9;  \
	VPBROADCASTB 2(AX), Y10; \
	VPBROADCASTB 3(AX), Y11

// MARK stores the bitmap of one byte in the chunk that Y0 and Y1 hold.
#define MARK(byte, at) \
	VPCMPEQB  byte, Y0, Y2; \
	VPCMPEQB  byte, Y1, Y3; \
	VPMOVMSKB Y2, AX;       \
	VPMOVMSKB Y3, BX;       \
	SHLQ      $32, BX;      \
	ORQ       BX, AX;       \
	MOVQ      AX, at(DI)

// func bitmapsAVX2(dst []Marks, text []byte, set Set)
TEXT ·bitmapsAVX2(SB), NOSPLIT, $0-52
	MOVQ  dst_base+0(FP), DI
	MOVQ  dst_len+8(FP), CX
	MOVQ  text_base+24(FP), SI
	LEAQ  set+48(FP), AX
	SPREAD
	TESTQ CX, CX
	JZ    done

chunk:
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	MARK(Y8, 0)
	MARK(Y9, 8)
	MARK(Y10, 16)
	MARK(Y11, 24)
	ADDQ    $64, SI
	ADDQ    $32, DI
	DECQ    CX
	JNZ     chunk

done:
	VZEROUPPER
	RET

// ANY gives the bitmap of all the set's bytes in the 32 bytes at from.
#define ANY(from, to) \
	VMOVDQU   from, Y0;    \
	VPCMPEQB  Y8, Y0, Y1;  \
	VPCMPEQB  Y9, Y0, Y2;  \
	VPCMPEQB  Y10, Y0, Y3; \
	VPCMPEQB  Y11, Y0, Y4; \
	VPOR      Y1, Y2, Y1;  \
	VPOR      Y3, Y4, Y3;  \
	VPOR      Y1, Y3, Y1;  \
	VPMOVMSKB Y1, to

// PLACE stores the place of the lowest bit of AX, and clears that bit. If there is none, what it stores is never used.
#define PLACE(at) \
	TZCNTQ AX, BX; \
	BLSRQ  AX, AX; \
	ADDL   R8, BX; \
	MOVW   BX, at(DX)

// PLACES stores the places of all the bits of AX at DI, and moves DI past them. A branch for each place could not be
// guessed, so they are stored twelve at a time, wanted or not.
#define PLACES \
	POPCNTQ AX, BX;         \
	MOVQ    DI, DX;         \
	LEAQ    (DI)(BX*2), DI; \
more:                       \
	PLACE(0); \
	PLACE(2); \
	PLACE(4); \
	PLACE(6); \
	PLACE(8); \
	PLACE(10); \
	PLACE(12); \
	PLACE(14); \
	PLACE(16); \
	PLACE(18); \
	PLACE(20); \
	PLACE(22); \
	ADDQ    $24, DX;        \
	CMPQ    DX, DI;         \
	JB      more

// func placesAVX2(dst []uint16, text []byte, set Set) int
TEXT ·placesAVX2(SB), NOSPLIT, $0-64
	MOVQ dst_base+0(FP), DI
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	LEAQ set+48(FP), AX
	XORL R8, R8
	SPREAD
	SHRQ $6, CX
	JZ   done

chunk:
	ANY((SI), AX)
	ANY(32(SI), BX)
	SHLQ    $32, BX
	ORQ     BX, AX
	PLACES
	ADDQ $64, SI
	ADDQ $64, R8
	DECQ CX
	JNZ  chunk

done:
	SUBQ dst_base+0(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+56(FP)
	VZEROUPPER
	RET

// func setBitsAVX2(dst []uint16, bitmap []uint64) int
TEXT ·setBitsAVX2(SB), NOSPLIT, $0-56
	MOVQ  dst_base+0(FP), DI
	MOVQ  bitmap_base+24(FP), SI
	MOVQ  bitmap_len+32(FP), CX
	XORL  R8, R8
	TESTQ CX, CX
	JZ    done

word:
	MOVQ (SI), AX
	PLACES
	ADDQ $8, SI
	ADDQ $64, R8
	DECQ CX
	JNZ  word

done:
	SUBQ dst_base+0(FP), DI
	SHRQ $1, DI
	MOVQ DI, ret+48(FP)
	RET

// func rowsAVX2(rows, places []uint16, each int, text []byte) (count, size int)
TEXT ·rowsAVX2(SB), NOSPLIT, $0-96
	MOVQ rows_base+0(FP), DI
	MOVQ rows_len+8(FP), AX
	LEAQ (DI)(AX*2), R10     // the end of rows
	MOVQ places_base+24(FP), SI
	MOVQ places_len+32(FP), AX
	LEAQ (SI)(AX*2), R11     // the end of places
	MOVQ each+48(FP), CX
	ADDQ CX, CX              // the size of one line's places

	// No row may start at R10, and no line's places beyond R11.
	SUBQ CX, R10
	SUBQ CX, R11

	MOVQ text_base+56(FP), R12
	MOVQ text_len+64(FP), R13
	XORL R8, R8              // where the line starts
	XORL R9, R9              // the number of rows

row:
	CMPQ    DI, R10
	JGE     done
	CMPQ    SI, R11
	JGT     done
	MOVWLZX -2(SI)(CX*1), AX
	CMPQ    AX, R13
	JGE     done
	CMPB    (R12)(AX*1), $'\n'
	JNE     done

	VMOVD        R8, X0
	VPBROADCASTW X0, X0
	XORL         BX, BX

eight:
	VMOVDQU (SI)(BX*1), X1
	VPSUBW  X0, X1, X1
	VMOVDQU X1, 2(DI)(BX*1)
	ADDQ    $16, BX
	CMPQ    BX, CX
	JB      eight

	// Store the line's length. If it ends in CRLF, the last place is two less than that.
	LEAL 1(AX), DX
	SUBL R8, DX
	MOVW DX, (DI)
	LEAL 1(AX), R8
	CMPL DX, $1
	JLE  next
	CMPB -1(R12)(AX*1), $'\r'
	JNE  next
	SUBL $2, DX
	MOVW DX, (DI)(CX*1)

next:
	ADDQ CX, SI
	LEAQ 2(DI)(CX*1), DI
	INCQ R9
	JMP  row

done:
	MOVQ R9, count+80(FP)
	MOVQ R8, size+88(FP)
	RET
