//go:build !amd64

package weblog

// skimPlainLines has no kernel here, and leaves every line to [Skimmer.skimLine].
func skimPlainLines([]byte, []uint16, *byteRanges, bool) (count, size int) { return 0, 0 }
