package source

import (
	"io"
	"time"

	"shellstreaming/internal/record/charset"
	"shellstreaming/internal/sys/pack"
)

const (
	// listenBytes is the most that a listener's goroutine reads at once. A flood starts with a read of floodSign bytes,
	// and ends with a block of fewer.
	listenBytes, floodSign = 64 << 10, 16 << 10
	// gatherTime is for how long the text of a flood is gathered into one block, and the silence that ends a flood.
	gatherTime = 3 * time.Millisecond
)

// pipe is a file whose reads may block.
type pipe interface {
	io.Reader
	// Readable waits at most so long until a read would not block, and reports whether that is so.
	Readable(limit time.Duration) bool
}

// listener reads in a goroutine of its own. It reads only when asked, so that it never holds text that a stop would lose.
type listener struct {
	file pipe
	text io.Reader
	// err is the error that has ended the text.
	err error

	asks chan struct{}
	// asked says that the goroutine has been asked to read. It sets heard and heardErr, and then sends to ready.
	asked    bool
	ready    chan struct{}
	heard    []byte
	heardErr error
}

func (s *run) listen(file pipe) *listener {
	l := &listener{file: file, text: s.decode(file), asks: make(chan struct{}, 1), ready: make(chan struct{}, 1)}
	// Nothing can break off a read of stdin, so nobody waits for this goroutine.
	go func() {
		buf := make([]byte, listenBytes)
		for range l.asks {
			n, err := l.text.Read(buf)
			l.heard, l.heardErr = buf[:n], err
			l.ready <- struct{}{}
		}
	}()
	return l
}

func (l *listener) close() { close(l.asks) }

// ask starts a read, unless one is under way. Once the channel has given a value, call answer.
func (l *listener) ask() <-chan struct{} {
	if !l.asked {
		l.asked = true
		l.asks <- struct{}{}
	}
	return l.ready
}

// answer returns the text that was asked for. It lasts until the next read.
func (l *listener) answer() []byte {
	l.asked, l.err = false, l.heardErr
	return l.heard
}

// gather is the fill of a flood, whose end it reports as io.EOF. No read into p is under way once it has returned, so a pipe
// that falls silent holds no shared memory.
func (l *listener) gather(p []byte) (n int, _ error) {
	// A smaller read would go through the buffers of the decoders, and leave text there that a stop would lose.
	for began := time.Now(); len(p)-n >= listenBytes && time.Since(began) < gatherTime; {
		got, came := l.readSoon(p[n:])
		n += got
		if !came || l.err != nil {
			return n, io.EOF
		}
	}
	if n < floodSign {
		return n, io.EOF
	}
	return n, nil
}

// readSoon reads into p, which has listenBytes at least, unless nothing comes within gatherTime.
func (l *listener) readSoon(p []byte) (n int, came bool) {
	// Plain text can be read in place. Any other may need more bytes than the file has, and so block.
	if raw := charset.Unconverted(l.text); raw != nil && pack.IsPlain(raw) {
		if !l.file.Readable(gatherTime) {
			return 0, false
		}
		n, l.err = l.text.Read(p)
		return n, true
	}
	select {
	case <-l.ask():
		return copy(p, l.answer()), true
	case <-time.After(gatherTime):
		return 0, false
	}
}
