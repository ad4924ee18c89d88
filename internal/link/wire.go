package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"shellstreaming/internal/sys/chans"
)

// After the handshake, each direction is a series of blocks:
//
//	| kind: 1 | length: 3, big-endian | bytes |
//
// The bytes of all blocks, unpacked, are yamux's. An empty plain block is a
// heartbeat. Blocks are compressed one by one, so a link keeps no history in
// memory; a busy link, where the ratio matters, has large blocks.
const (
	blockPlain = iota
	blockZstd
	blockBye // the sender is done, and waits for the connection to close
	blockS2  // only to a peer whose terms allow it

	blockHeader = 4
	maxBlock    = 1 << 20
	minPacked   = 256 // less does not shrink

	// highWater is the backlog at which streams wait for the socket.
	highWater = 256 << 10
	// quietBurst is how many small writes go out at once on a link that has been quiet.
	quietBurst = 4

	yamuxHeader = 12
)

var errBye = errors.New("the other end closed it")

// The codecs are shared by all sessions, and made when first needed. Making them fails only for invalid options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		enc, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedDefault), zstd.WithWindowSize(maxBlock), zstd.WithEncoderConcurrency(2))
		return enc
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		dec, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlock), zstd.WithDecoderConcurrency(2))
		return dec
	})
)

// blockReader unpacks blocks, and returns no byte of a block until all of it has arrived. yamux locks a stream while it
// reads a frame. With half a frame, the stream's earlier bytes would wait for the network too, and so would their
// credit.
type blockReader struct {
	r               *bufio.Reader
	unread          []byte
	block, unpacked []byte
	timed           func(pace time.Duration) // told of each large block; see pace.go
}

func (b *blockReader) Read(p []byte) (int, error) {
	for len(b.unread) == 0 {
		if err := b.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *blockReader) next() error {
	head, err := b.r.Peek(blockHeader)
	if err != nil {
		return err
	}
	kind, size := head[0], int(binary.BigEndian.Uint32(head)&0xffffff)
	_, _ = b.r.Discard(blockHeader)
	switch {
	case kind > blockS2 || size > maxBlock:
		return fmt.Errorf("damaged data: a block of kind %d and %d bytes", kind, size)
	case kind == blockBye:
		return errBye
	case size == 0:
		b.block, b.unpacked, b.unread = nil, nil, nil // an idle link keeps no large buffer
		return nil
	}
	b.block = slices.Grow(b.block[:0], size)[:size]
	began := time.Now()
	if _, err := io.ReadFull(b.r, b.block); err != nil {
		return err
	}
	if size >= probeSize {
		b.timed(time.Since(began) * probeSize / time.Duration(size))
	}
	b.unread, err = b.unpack(kind)
	if err != nil {
		return fmt.Errorf("damaged data: %w", err)
	}
	return nil
}

func (b *blockReader) unpack(kind byte) (_ []byte, err error) {
	switch kind {
	case blockZstd:
		b.unpacked, err = decoder().DecodeAll(b.block, b.unpacked[:0])
	case blockS2:
		if size, _ := s2.DecodedLen(b.block); size > maxBlock {
			return nil, s2.ErrTooLarge
		}
		b.unpacked, err = s2.Decode(b.unpacked[:cap(b.unpacked)], b.block)
	default:
		return b.block, nil
	}
	return b.unpacked, err
}

// wire is the connection that yamux sees. Its Write never blocks, so that no write of yamux can time out and end the
// session. Streams wait for the socket in room instead.
type wire struct {
	in    blockReader
	conn  net.Conn // sock, or TLS over it
	sock  *socket
	cfg   Config
	terms terms
	fail  func(error) // ends the session
	wake  chan struct{}

	mu       sync.Mutex
	pending  []byte        // room for a block header, then what waits to be sent
	midFrame bool          // a yamux header is in pending, and its body is not
	leaving  bool          // send what is pending, then blockBye
	taken    chan struct{} // closed when pending is next emptied; nil if nobody waits

	pacer  pacer
	packed []byte
}

func newWire(conn net.Conn, sock *socket, cfg Config, t terms, fail func(error), timed func(time.Duration)) *wire {
	cfg.FlushBytes = min(cfg.FlushBytes, maxBlock)
	return &wire{
		in:   blockReader{r: bufio.NewReader(conn), timed: timed},
		conn: conn, sock: sock, cfg: cfg, terms: t, fail: fail,
		wake:    make(chan struct{}, 1),
		pending: make([]byte, blockHeader),
	}
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.in.Read(p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the connection was cut")
	}
	if err != nil {
		w.fail(err)
	}
	return n, err
}

// Write relies on yamux writing a header and its body in two calls. It never lets a header go out without its body.
func (w *wire) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Credit bounds the streams' bytes. Only replies to a peer that never reads get past this.
	if len(w.pending) > 2*(sharedCredit+w.cfg.MaxStreams*ownCredit) {
		return 0, errors.New("the other end sends, but does not read")
	}
	w.pending = append(w.pending, p...)
	w.midFrame = !w.midFrame && len(p) == yamuxHeader && p[1] == 0 && binary.BigEndian.Uint32(p[8:]) > 0
	if !w.midFrame {
		chans.Notify(w.wake)
	}
	return len(p), nil
}

// Close is called by yamux, when it gives up or is closed.
func (w *wire) Close() error {
	w.fail(errors.New("the other end broke the rules of yamux"))
	return nil
}

// room returns nil if a stream may write now, or else a channel to wait on.
func (w *wire) room() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending)-blockHeader < max(highWater, w.cfg.FlushBytes) {
		return nil
	}
	if w.taken == nil {
		w.taken = make(chan struct{})
	}
	return w.taken
}

func (w *wire) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaving = true
	chans.Notify(w.wake)
}

// run sends the pending bytes until done is closed. Small flushes are spaced FlushAfter apart, but a link that has been
// quiet may make quietBurst of them at once, so that a lone request does not wait.
func (w *wire) run(done <-chan struct{}) error {
	heartbeat := time.NewTicker(w.terms.heartbeat)
	defer heartbeat.Stop()
	timer := time.NewTimer(0)
	defer timer.Stop()
	var due time.Time // when the next small flush may go
	spare := make([]byte, blockHeader)
	timing, sent := true, false
	for {
		select {
		case <-done:
			return nil
		case <-w.wake:
		case <-timer.C:
			timing = false
		case <-heartbeat.C:
			if !sent {
				if err := w.sendBlock(blockPlain, spare[:blockHeader]); err != nil {
					return err
				}
				spare = make([]byte, blockHeader) // an idle link keeps no large buffer
			}
			sent = false
			continue
		}

		w.mu.Lock()
		size, leaving := len(w.pending)-blockHeader, w.leaving
		if !leaving && (size < w.cfg.FlushBytes || w.midFrame) {
			now := time.Now()
			if size == 0 || w.midFrame || now.Before(due) {
				if now.Before(due) && !timing {
					timing = true
					timer.Reset(due.Sub(now))
				}
				w.mu.Unlock()
				continue
			}
			if oldest := now.Add(-(quietBurst - 1) * w.cfg.FlushAfter); due.Before(oldest) {
				due = oldest
			}
			due = due.Add(w.cfg.FlushAfter)
		}
		spare, w.pending = w.pending, spare[:blockHeader]
		if w.taken != nil {
			close(w.taken)
			w.taken = nil
		}
		w.mu.Unlock()

		if err := w.flush(spare); err != nil {
			return err
		}
		sent = true
		if leaving {
			return w.sendBlock(blockBye, spare[:blockHeader])
		}
	}
}

// flush sends buf, which starts with room for a header. Later blocks put their
// header over the tail of the one before.
func (w *wire) flush(buf []byte) error {
	for len(buf) > blockHeader {
		size := min(len(buf)-blockHeader, maxBlock)
		slow, needsProbe := false, false
		if w.terms.compress == CompressAuto {
			slow, needsProbe = w.pacer.plan(size, time.Now())
		}
		if needsProbe {
			if err := w.sendBlock(blockZstd, probe()); err != nil {
				return err
			}
		}
		if err := w.sendBlock(w.pack(buf[:blockHeader+size], slow)); err != nil {
			return err
		}
		buf = buf[size:]
	}
	return nil
}

// pack returns the best form of a block. Both start with room for a header.
func (w *wire) pack(block []byte, slow bool) (kind byte, packed []byte) {
	plain := block[blockHeader:]
	switch {
	case w.terms.compress == CompressNone || len(plain) < minPacked:
		return blockPlain, block
	case w.terms.compress == CompressZstd || slow:
		kind, w.packed = blockZstd, encoder().EncodeAll(plain, append(w.packed[:0], 0, 0, 0, 0))
	default:
		w.packed = slices.Grow(w.packed[:0], blockHeader+s2.MaxEncodedLen(len(plain)))
		size := len(s2.Encode(w.packed[blockHeader:cap(w.packed)], plain))
		kind, w.packed = blockS2, w.packed[:blockHeader+size]
	}
	if len(w.packed) >= len(block) {
		return blockPlain, block
	}
	return kind, w.packed
}

func (w *wire) sendBlock(kind byte, block []byte) error {
	binary.BigEndian.PutUint32(block, uint32(kind)<<24|uint32(len(block)-blockHeader))
	if w.conn == net.Conn(w.sock) {
		_, err := w.sock.Write(block)
		return err
	}
	w.sock.hold()
	_, err := w.conn.Write(block)
	return errors.Join(err, w.sock.release())
}

// socket is the bottom layer. It counts bytes, and gathers what is written
// between hold and release into one system call: TLS writes 16 KiB at a time.
type socket struct {
	net.Conn
	sent, received, writes atomic.Uint64

	mu      sync.Mutex
	holding bool
	held    []byte
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.received.Add(uint64(n))
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.holding {
		s.held = append(s.held, p...)
		return len(p), nil
	}
	return s.send(p)
}

func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding = true
}

func (s *socket) release() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.send(s.held)
	s.holding, s.held = false, s.held[:0]
	return err
}

func (s *socket) send(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.sent.Add(uint64(n))
	s.writes.Add(1)
	return n, err
}
