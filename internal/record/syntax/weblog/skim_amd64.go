package weblog

import "shellstreaming/internal/record/vector"

// slack is how many bytes must follow a place for the kernel to look at it, since it reads whole chunks.
const slack = 256

// skimPlainLines fills rows for the lines at the start of text, as [Skimmer.skimLine] would. It stops when rows is full, near
// the end of text, and before a line that is not of the plainest kind or whose stamp does not have that form. checksEnd says
// that what follows the size must be a referer and an agent, or nothing.
func skimPlainLines(text []byte, rows []uint16, form *byteRanges, checksEnd bool) (count, size int) {
	if !vector.HasAVX2() || len(text) < slack {
		return 0, 0
	}
	return skimPlainLinesAVX2(text, rows, form, checksEnd)
}

//go:noescape
func skimPlainLinesAVX2(text []byte, rows []uint16, form *byteRanges, checksEnd bool) (count, size int)
