package fresh

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"golang.org/x/sys/unix"
)

func skipIfGivenUp(t *testing.T) {
	if !pages.gaveUp.IsZero() {
		t.Skip("the system has no cheap huge pages")
	}
}

// Each pipe stands for a command that has not read its input yet, while the places of its pages are used again.
func TestLentBytesNeverChange(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	held := map[int][]byte{}
	for range 60 {
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_NONBLOCK); err != nil {
			t.Fatal(err)
		}
		defer unix.Close(pipe[0])
		_, _ = unix.FcntlInt(uintptr(pipe[1]), unix.F_SETPIPE_SZ, 2*Least)
		text := make([]byte, Least+random.IntN(3*Least))
		_, _ = source.Read(text)
		offer, free := text, func() {}
		if random.IntN(2) == 0 {
			offer, free = Copy(text)
		}
		n := Lend(pipe[1], offer)
		_ = unix.Close(pipe[1])
		skipIfGivenUp(t)
		free()
		held[pipe[0]] = text[:n]
	}
	total := 0
	for pipe, want := range held {
		got := make([]byte, len(want)+1)
		if n, err := unix.Read(pipe, got); err != nil || !bytes.Equal(got[:n], want) {
			t.Fatalf("read %d bytes that are not the %d that were lent: %v", n, len(want), err)
		}
		total += len(want)
	}
	if total == 0 {
		t.Error("nothing was lent")
	}
}

func TestCopiesLastUntilTheyAreFreedAndAreBounded(t *testing.T) {
	text := make([]byte, pageSize/2+1)
	var copies [][]byte
	for i := 0; i <= mostPages; i++ {
		text[0] = byte(i)
		copied, free := Copy(text)
		if copied == nil {
			break
		}
		defer free()
		copies = append(copies, copied)
	}
	skipIfGivenUp(t)
	if len(copies) != mostPages {
		t.Errorf("%d copies were made, each in a page of its own", len(copies))
	}
	for i, copied := range copies {
		if copied[0] != byte(i) {
			t.Errorf("copy %d has changed", i)
		}
	}
}

func TestATightLimitIsSparedTheRegion(t *testing.T) {
	var old unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &old); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: 2 << 30, Max: old.Max}); err != nil {
		t.Skip(err)
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_DATA, &old) }()
	if mapRegion() != nil {
		t.Error("the region takes a part of ulimit -d that the heap may need")
	}
}
