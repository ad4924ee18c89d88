package outfile

import (
	"os"
	"os/signal"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/frame"
)

// Samba and the NFS server take a lease on a file that one of their clients reads.
func TestSetWaitsForALeaseOnAFileThatItOpensAgain(t *testing.T) {
	dir := t.TempDir()
	s := newTestSet(dir)
	s.maxOpen = 1
	must(t, restore(s, &frame.Header{}, nil))
	putIn(t, s, "a", "1\n")
	putIn(t, s, "b", "2\n")

	reader, err := os.Open(filepath.Join(dir, "a"))
	must(t, err)
	defer reader.Close()
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, unix.SIGIO)
	defer signal.Stop(asked)
	if _, err := unix.FcntlInt(reader.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		t.Skip("no leases here:", err)
	}
	go func() {
		select {
		case <-asked:
			_ = reader.Close()
		case <-t.Context().Done():
		}
	}()
	putIn(t, s, "a", "3\n")
	must(t, s.Close())
	holds(t, filepath.Join(dir, "a"), "1\n3\n")
}
