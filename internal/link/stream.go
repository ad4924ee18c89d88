package link

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"shellstreaming/internal/sys/chans"
)

// A Stream is a net.Conn, and behaves as a TCP connection does. Both ends must close it.
type Stream struct {
	s  *Session
	ys *yamux.Stream

	readMu     sync.Mutex
	unreported uint32

	writeMu  sync.Mutex
	credited chan struct{} // wakes a Write, to look again at all that it waits for

	// Guarded by s.mu.
	unread     int  // sent, and not known to be read
	peerClosed bool // the far end has closed

	mu            sync.Mutex
	closed        bool
	writeClosed   bool
	writeDeadline time.Time
}

// Read returns io.EOF only if the far end closed the stream. When the session
// ends, it returns what had arrived, and then an error that wraps ErrDown.
func (st *Stream) Read(p []byte) (int, error) {
	st.readMu.Lock()
	defer st.readMu.Unlock()
	if st.isClosed() {
		return 0, net.ErrClosed
	}
	n, err := st.ys.Read(p)
	st.unreported += uint32(n)
	if st.unreported >= reportEvery {
		st.s.report(st.ys.StreamID(), st.unreported)
		st.unreported = 0
	}
	switch {
	case err == nil:
	case st.isClosed():
		err = net.ErrClosed
	case errors.Is(err, yamux.ErrTimeout):
		err = os.ErrDeadlineExceeded
	case st.s.Err() != nil: // yamux calls that EOF
		err = st.s.Err()
	}
	return n, err
}

// Write returns once p is queued for the connection. It waits while the far end does not read.
func (st *Stream) Write(p []byte) (int, error) {
	st.writeMu.Lock()
	defer st.writeMu.Unlock()
	written := 0
	for written < len(p) {
		n, err := st.await(len(p) - written)
		if err != nil {
			return written, err
		}
		n, err = st.ys.Write(p[written : written+n])
		written += n
		if err != nil {
			if st.s.mux.IsClosed() {
				<-st.s.ctx.Done()
				return written, st.s.Err()
			}
			return written, net.ErrClosed
		}
	}
	return written, nil
}

// await waits for room on the wire and for credit, and returns how much may be sent.
func (st *Stream) await(want int) (int, error) {
	for {
		st.mu.Lock()
		closed, deadline := st.writeClosed, st.writeDeadline
		st.mu.Unlock()
		switch {
		case closed:
			return 0, net.ErrClosed
		case st.s.Err() != nil:
			return 0, st.s.Err()
		case !deadline.IsZero() && !time.Now().Before(deadline):
			return 0, os.ErrDeadlineExceeded
		}
		room := st.s.wire.room()
		if room == nil {
			if n, err := st.s.take(st, want); n > 0 || err != nil {
				return n, err
			}
		}
		var expired <-chan time.Time
		if !deadline.IsZero() {
			expired = time.After(time.Until(deadline))
		}
		select {
		case <-room:
		case <-st.credited:
		case <-expired:
		case <-st.s.ctx.Done():
		}
	}
}

// CloseWrite gives the far end EOF, after what has been written. Read goes on working.
func (st *Stream) CloseWrite() error {
	st.mu.Lock()
	st.writeClosed = true
	st.mu.Unlock()
	chans.Notify(st.credited)
	return st.ys.Close()
}

// Close is CloseWrite, and also ends any Read. It does not block. If the far
// end goes on writing, it gets ErrStreamClosed.
func (st *Stream) Close() error {
	st.mu.Lock()
	again := st.closed
	if !again {
		st.closed = true
		_ = st.ys.SetReadDeadline(time.Unix(1, 0))
	}
	st.mu.Unlock()
	if again {
		return nil
	}
	err := st.CloseWrite()
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	if !st.s.closing { // else Session.Close may be waiting for the workers
		st.s.workers.Go(st.discard)
	}
	return err
}

// discard drops what still arrives, since yamux can only close half a stream.
func (st *Stream) discard() {
	defer st.s.remove(st)
	st.readMu.Lock() // let a Read see the deadline that Close set
	_ = st.ys.SetReadDeadline(time.Time{})
	st.readMu.Unlock()
	if n, _ := st.ys.Read(make([]byte, 1)); n > 0 {
		st.s.report(st.ys.StreamID(), readerGone)
		_, _ = io.Copy(io.Discard, st.ys)
	}
}

func (st *Stream) isClosed() bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	return st.closed
}

// SetDeadline implements net.Conn.
func (st *Stream) SetDeadline(t time.Time) error {
	return errors.Join(st.SetReadDeadline(t), st.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn. Bytes that have arrived can be read after it.
func (st *Stream) SetReadDeadline(t time.Time) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.closed {
		return net.ErrClosed
	}
	return st.ys.SetReadDeadline(t)
}

// SetWriteDeadline implements net.Conn.
func (st *Stream) SetWriteDeadline(t time.Time) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.writeDeadline = t
	chans.Notify(st.credited)
	return nil
}

// LocalAddr is the session's.
func (st *Stream) LocalAddr() net.Addr { return st.s.sock.LocalAddr() }

// RemoteAddr is the session's.
func (st *Stream) RemoteAddr() net.Addr { return st.s.RemoteAddr() }
