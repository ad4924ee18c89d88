package bench

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"shellstreaming/internal/e2e"
)

// logLines is the number of lines in accessLog.
const logLines = 1_000_000

// accessLog returns the path of a million lines of web log over 84 hours: about 240 MB.
func accessLog(b *testing.B) string {
	return cachedInput(b, "access.log", func(w io.Writer) error { return e2e.WriteAccessLog(w, logLines, 84*time.Hour) })
}

// cachedInput returns the path of an input file, and has it written if it is not there yet.
func cachedInput(b *testing.B, name string, write func(io.Writer) error) string {
	b.Helper()
	dir := cmp.Or(os.Getenv("BENCH_INPUT"), filepath.Join(e2e.Root(), ".tools", "bench-input"))
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		b.Fatal(err)
	}
	f, err := os.CreateTemp(dir, name)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriterSize(f, 1<<20)
	// Synced, so that its write-back does not disturb the first measurement.
	if err := errors.Join(write(w), w.Flush(), f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		b.Fatal(err)
	}
	if err := os.Rename(f.Name(), path); err != nil {
		b.Fatal(err)
	}
	return path
}
