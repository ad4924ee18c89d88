#include "textflag.h"

// FILL sets each byte of a register to a constant.
#define FILL(byte, x, y) \
	MOVL         $byte, AX; \
	VMOVD        AX, x;     \
	VPBROADCASTB x, y

// HALF copies and marks 32 bytes. XOR with 2 makes the quote a space, and leaves control characters below it. Adding
// 0x50 makes the digits the ten least of the signed bytes.
#define HALF(at, bit) \
	VMOVDQU   at(SI), Y0;  \
	VMOVDQU   Y0, at(DI);  \
	VPXOR     Y8, Y0, Y1;  \
	VPMINUB   Y9, Y1, Y2;  \
	VPCMPEQB  Y1, Y2, Y1;  \
	VPCMPEQB  Y10, Y0, Y2; \
	VPOR      Y1, Y2, Y1;  \
	VPMOVMSKB Y1, AX;      \
	MOVL      AX, bit(R8); \
	VPADDB    Y11, Y0, Y3; \
	VPCMPGTB  Y12, Y3, Y3; \
	VPMOVMSKB Y3, BX;      \
	MOVL      BX, bit(R9)

// func loadPageAVX2(dst, specials, nonDigits *byte, text []byte)
TEXT ·loadPageAVX2(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ specials+8(FP), R8
	MOVQ nonDigits+16(FP), R9
	MOVQ text_base+24(FP), SI
	MOVQ text_len+32(FP), CX
	FILL(0x02, X8, Y8)
	FILL(0x20, X9, Y9)
	FILL(0x5c, X10, Y10)
	FILL(0x50, X11, Y11)
	FILL(0x89, X12, Y12)
	SHRQ $6, CX
	JZ   done

chunk:
	HALF(0, 0)
	HALF(32, 4)
	ADDQ $64, SI
	ADDQ $64, DI
	ADDQ $8, R8
	ADDQ $8, R9
	DECQ CX
	JNZ  chunk

done:
	VZEROUPPER
	RET
