package shell

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// stderrTail passes a command's messages on, and keeps the last of them.
type stderrTail struct {
	done chan struct{}
	// copying is false while it waits for the command.
	copying atomic.Bool

	mu   sync.Mutex
	tail []byte
}

// newStderrTail copies until every writer has closed the pipe, which the guard sees to.
func newStderrTail(fd int, to *os.File) *stderrTail {
	const kept = 4 << 10
	t := &stderrTail{done: make(chan struct{})}
	t.copying.Store(true)
	go func() {
		defer close(t.done)
		from := os.NewFile(uintptr(fd), "stderr")
		defer from.Close()
		buf := make([]byte, 2*kept)
		for {
			t.copying.Store(false)
			n, err := from.Read(buf)
			t.copying.Store(true)
			if err != nil {
				return
			}
			_, _ = to.Write(buf[:n])
			t.mu.Lock()
			t.tail = append(t.tail, buf[:n]...)
			t.tail = t.tail[max(0, len(t.tail)-kept):]
			t.mu.Unlock()
		}
	}()
	return t
}

// finish returns the tail once all is passed on. It does not wait for what lives on in the background.
func (t *stderrTail) finish() []byte {
	if t == nil {
		return nil
	}
	for waiting := true; waiting; {
		select {
		case <-t.done:
			waiting = false
		case <-time.After(Tick):
			waiting = t.copying.Load()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tail)
}
