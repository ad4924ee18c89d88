package posix_test

import (
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/posix"
)

// With one processor, the writer and the collector can run only if the wait has given that up.
func TestPollLetsTheRuntimeGoOn(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fds := []unix.PollFd{{Fd: int32(r.Fd()), Events: unix.POLLIN}}
	for _, limit := range []time.Duration{0, 100 * time.Microsecond, 2 * time.Millisecond} {
		if n := posix.Poll(fds, limit); n > 0 {
			t.Fatalf("an empty pipe was ready within %v", limit)
		}
	}
	go func() {
		runtime.GC()
		_ = w.Close()
	}()
	n := -1
	for n < 0 {
		n = posix.Poll(fds, time.Minute)
	}
	if n != 1 || fds[0].Revents == 0 {
		t.Errorf("the pipe's end gave %d, with the events %#x", n, fds[0].Revents)
	}
}
