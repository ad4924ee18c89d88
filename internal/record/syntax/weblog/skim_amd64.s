#include "go_asm.h"
#include "textflag.h"

// SPREAD fills a vector with one byte.
#define SPREAD(c, x, y) \
	MOVL         $c, AX \
	VMOVD        AX, x  \
	VPBROADCASTB x, y

// BITS joins the highest bits of Y0 and Y1 in a register. It changes DX.
#define BITS(to) \
	VPMOVMSKB Y0, to  \
	VPMOVMSKB Y1, DX  \
	SHLQ      $32, DX \
	ORQ       DX, to

// QUOTES gives a bit for each quote among the 64 bytes from a place in the line.
#define QUOTES(at, to) \
	VPCMPEQB (SI)(at*1), Y13, Y0   \
	VPCMPEQB 32(SI)(at*1), Y13, Y1 \
	BITS(to)

// OUTSIDE gives a bit for each of the 32 bytes from a place that is not from least to least+leeway.
#define OUTSIDE(at, least, leeway, to) \
	VMOVDQU   (SI)(at*1), Y0 \
	VPSUBB    least, Y0, Y0  \
	VPMINUB   leeway, Y0, Y1 \
	VPCMPEQB  Y0, Y1, Y0     \
	VPMOVMSKB Y0, to         \
	NOTL      to

// SI is the line, and R10 the place of its newline. DI is its row. No chunk is read from beyond R8, and no row is written
// from R9 on. Every place that is read from lies within the first 96 bytes of the line, or at most at its newline.
//
// func skimPlainLinesAVX2(text []byte, rows []uint16, form *byteRanges, checksEnd bool) (count, size int)
TEXT ·skimPlainLinesAVX2(SB), NOSPLIT, $0-80
	MOVQ    text_base+0(FP), SI
	MOVQ    text_len+8(FP), R8
	LEAQ    -const_slack(SI)(R8*1), R8
	MOVQ    rows_base+24(FP), DI
	MOVQ    rows_len+32(FP), R9
	LEAQ    (DI)(R9*2), R9
	MOVQ    form+48(FP), AX
	VMOVDQU byteRanges_least(AX), Y6
	VMOVDQU byteRanges_leeway(AX), Y7
	SPREAD(0x0a, X14, Y14) // newline
	SPREAD(0x22, X13, Y13) // quote
	SPREAD(0x5c, X12, Y12) // backslash
	SPREAD(0x20, X11, Y11) // space
	SPREAD(0x30, X10, Y10) // 0
	SPREAD(9, X9, Y9)
	SPREAD(0x41, X8, Y8)   // A
	SPREAD(25, X5, Y5)

line:
	CMPQ DI, R9
	JAE  done
	LEAQ -64(SI), R10

	// The next line waits only for this search, so the processor can check several lines at once.
findEnd:
	ADDQ     $64, R10
	CMPQ     R10, R8
	JA       done
	PREFETCHT0 1024(R10)
	VMOVDQU  (R10), Y2
	VMOVDQU  32(R10), Y3
	VPCMPEQB Y2, Y14, Y0
	VPCMPEQB Y3, Y14, Y1
	VPCMPEQB Y2, Y12, Y2
	VPCMPEQB Y3, Y12, Y3
	VPOR     Y2, Y0, Y0
	VPOR     Y3, Y1, Y1
	BITS(AX)
	JZ       findEnd
	TZCNTQ   AX, AX
	ADDQ     AX, R10
	CMPB     (R10), $0x0a
	JNE      done
	SUBQ     SI, R10
	CMPQ     R10, $0xffff
	JAE      done

	// The first three blanks end the host (BX), the dash and the user (R11). No quote may come before them.
	VPMAXUB  (SI), Y11, Y0
	VPMAXUB  32(SI), Y11, Y1
	VPCMPEQB Y0, Y11, Y0
	VPCMPEQB Y1, Y11, Y1
	BITS(AX)
	TZCNTQ   AX, BX
	BLSRQ    AX, AX
	BLSRQ    AX, AX
	JZ       done
	TZCNTQ   AX, R11
	XORL     CX, CX
	QUOTES(CX, AX)
	BZHIQ    R11, AX, AX
	JNZ      done
	CMPQ     BX, $2
	JB       done
	MOVL     -1(SI)(BX*1), AX
	CMPB     AX, $0x2c            // a comma
	JEQ      done
	SHRL     $8, AX
	CMPL     AX, $0x202d20        // " - "
	JNE      done
	LEAQ     3(BX), AX
	CMPQ     AX, R11
	JAE      done
	CMPB     (SI)(AX*1), $0x5b    // [
	JEQ      done
	MOVW     BX, (2*const_hostEnd)(DI)
	MOVW     R11, (2*const_userEnd)(DI)

	// The stamp must have the form, and an hour below 24.
	OUTSIDE(R11, Y6, Y7, AX)
	TESTL   AX, AX
	JNZ     done
	MOVWLZX const_hourAt(SI)(R11*1), AX
	ROLW    $8, AX
	CMPL    AX, $0x3233           // "23"
	JA      done

	// The request starts at R11, with capitals and a space (BX).
	ADDQ   $const_stampSize, R11
	OUTSIDE(R11, Y8, Y5, AX)
	TZCNTL AX, BX
	JBE    done                   // there are no capitals, or nothing else
	ADDQ   R11, BX
	CMPB   (SI)(BX*1), $0x20
	JNE    done
	MOVW   BX, (2*const_methodEnd)(DI)
	SUBQ   $64, R11

findQuote:
	ADDQ   $64, R11
	CMPQ   R11, R10
	JAE    done
	QUOTES(R11, AX)
	JZ     findQuote
	TZCNTQ AX, AX
	ADDQ   AX, R11
	CMPQ   R11, R10
	JAE    done
	MOVW   R11, (2*const_requestQuote)(DI)

	// From the end of the path (CX) on, the line must be like ` HTTP/1.1" 200 `.
	LEAQ    -9(R11), CX
	CMPQ    CX, BX
	JBE     done
	MOVW    CX, (2*const_pathEnd)(DI)
	VMOVDQU (SI)(CX*1), X0
	VPSUBB  statusLeast<>(SB), X0, X0
	VPSUBUSB statusLeeway<>(SB), X0, X1
	VPTEST  X1, X1
	JNZ     done
	VPMADDUBSW statusWorth<>(SB), X0, X0
	VPEXTRW $5, X0, AX
	VPEXTRW $6, X0, DX
	ADDL    DX, AX
	MOVW    AX, (2*const_statusCode)(DI)

	// The size is a dash or up to 18 digits, and ends at R11.
	ADDQ    $const_sizeAt, R11
	OUTSIDE(R11, Y10, Y9, AX)
	TZCNTL  AX, AX
	MOVL    $1, DX
	CMPB    (SI)(R11*1), $0x2d
	CMOVLEQ DX, AX
	LEAL    -1(AX), DX
	CMPL    DX, $18
	JAE     done
	ADDQ    AX, R11
	MOVW    R11, (2*const_sizeEnd)(DI)
	MOVQ    (SI)(R11*1), CX
	CMPB    CX, $0x20
	JNE     endsHere
	CMPB    checksEnd+56(FP), $0
	JEQ     take

	// The first quote after ` "` must start `" "`. Before it stands a dash, or text that starts with http.
	CMPW CX, $0x2220
	JNE  done
	SUBQ $62, R11

findAgent:
	ADDQ   $64, R11
	CMPQ   R11, R10
	JAE    done
	QUOTES(R11, AX)
	JZ     findAgent
	TZCNTQ AX, AX
	ADDQ   AX, R11
	CMPQ   R11, R10
	JAE    done
	MOVL   (SI)(R11*1), AX
	ANDL   $0xffffff, AX
	CMPL   AX, $0x222022          // `" "`
	JNE    done

	// Both are equally usual, so they are told apart without a jump.
	SHRQ  $16, CX
	CMPL  CX, $0x70747468         // http
	SETEQ AX
	CMPL  CX, $0x2220222d         // `-" "`
	SETEQ BX
	SHRQ  $32, CX
	CMPB  CX, $0x68               // h
	SETNE DX
	ANDL  DX, BX
	CMPB  CX, $0x2d
	SETNE DX
	ANDL  DX, BX
	ORB   BX, AX
	JZ    noAgent

take:
	INCQ R10
	MOVW R10, (2*const_lineEnd)(DI)
	ADDQ R10, SI
	ADDQ $(2*const_rowWidth), DI
	JMP  line

noAgent:
	MOVQ $0x0a222d2220222d22, AX  // `"-" "-"` and a newline
	CMPQ AX, -2(SI)(R11*1)
	JNE  done
	MOVWLZX (2*const_sizeEnd)(DI), AX
	ADDQ $3, AX
	CMPQ AX, R11
	JEQ  take
	JMP  done

endsHere:
	CMPB CX, $0x0a
	JEQ  take
	CMPW CX, $0x0a0d
	JEQ  take

done:
	VZEROUPPER
	SUBQ rows_base+24(FP), DI
	SHRQ $4, DI
	MOVQ DI, count+64(FP)
	SUBQ text_base+0(FP), SI
	MOVQ SI, size+72(FP)
	RET

// These describe ` HTTP/1.1" 200 ` and one more byte: the least of each byte, by how much it may exceed that, and what a
// digit of the status is worth.
DATA  statusLeast<>+0(SB)/8, $" HTTP/0."
DATA  statusLeast<>+8(SB)/8, $"0\" 000 \x00"
GLOBL statusLeast<>(SB), RODATA|NOPTR, $16

DATA  statusLeeway<>+0(SB)/8, $"\x00\x00\x00\x00\x00\x00\x09\x00"
DATA  statusLeeway<>+8(SB)/8, $"\x09\x00\x00\x09\x09\x09\x00\xff"
GLOBL statusLeeway<>(SB), RODATA|NOPTR, $16

DATA  statusWorth<>+0(SB)/8, $0
DATA  statusWorth<>+8(SB)/8, $"\x00\x00\x00\x64\x0a\x01\x00\x00"
GLOBL statusWorth<>(SB), RODATA|NOPTR, $16
