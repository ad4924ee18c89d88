// Package wire is what clients and hubs say to each other.
//
// A conversation is one stream of a link or, within a host, one connection to the Unix socket, which avoids the copies
// that a link makes. A conversation opens with a Hello. Each message is
//
//	| length: 4, little-endian | a Msg as JSON | Msg.Body raw bytes |
//
// A body is frames, which only clients look into: a batch's checksum is made by
// its writer and checked by its reader, and no hub touches its records.
//
// A failure on any hop ends the whole conversation. It is always the client that opens a new one, and tells the hub how
// far it had got.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
)

const (
	maxMessage = 64 << 20
	// maxBody only keeps sums of sizes from overflowing.
	maxBody = 1 << 50
	// gatherSize is how many bytes are buffered before they are written.
	gatherSize = 16 << 10
)

// ErrGarbled marks bytes that are not this protocol.
var ErrGarbled = errors.New("not a hub's protocol")

// Conn is one end of a conversation. One goroutine may receive while another sends.
type Conn struct {
	stream io.ReadWriteCloser
	in     *bufio.Reader
	text   bytes.Buffer
	unread int64 // of the last message's body
	out    []byte
}

// NewConn starts a conversation on a stream.
func NewConn(stream io.ReadWriteCloser) *Conn {
	return &Conn{stream: stream, in: bufio.NewReaderSize(stream, 4<<10)}
}

// Widen lets a Unix socket take a whole batch in one write, as far as the system allows.
func Widen(conn net.Conn) {
	if unix, ok := conn.(*net.UnixConn); ok {
		_ = unix.SetWriteBuffer(1 << 20)
	}
}

// Receive returns the next message, skipping what is left of the last one's body.
func (c *Conn) Receive() (*Msg, error) {
	if c.unread > 0 {
		if _, err := io.Copy(io.Discard, c); err != nil {
			return nil, err
		}
	}
	var head [4]byte
	if _, err := io.ReadFull(c.in, head[:]); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(head[:]))
	if size > maxMessage {
		return nil, fmt.Errorf("%w: a message of %d bytes", ErrGarbled, size)
	}
	if c.text.Cap() > 1<<20 {
		c.text = bytes.Buffer{}
	}
	c.text.Reset()
	// The buffer grows as bytes come, so a false length costs nothing.
	if _, err := io.CopyN(&c.text, c.in, size); err != nil {
		return nil, cut(err)
	}
	m := new(Msg)
	if err := json.Unmarshal(c.text.Bytes(), m); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrGarbled, err)
	}
	if m.Body < 0 || m.Body > maxBody {
		return nil, fmt.Errorf("%w: a body of %d bytes", ErrGarbled, m.Body)
	}
	c.unread = m.Body
	return m, nil
}

// Read reads the body of the last message.
func (c *Conn) Read(p []byte) (int, error) {
	if c.unread == 0 {
		return 0, io.EOF
	}
	n, err := c.in.Read(p[:min(int64(len(p)), c.unread)])
	c.unread -= int64(n)
	return n, cut(err)
}

func cut(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Add buffers m until Flush. The caller then writes m's body, if it has one.
func (c *Conn) Add(m *Msg) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	c.out = binary.LittleEndian.AppendUint32(c.out, uint32(len(text)))
	_, err = c.Write(text)
	return err
}

// Send is Add and Flush.
func (c *Conn) Send(m *Msg) error {
	if err := c.Add(m); err != nil {
		return err
	}
	return c.Flush()
}

// Write adds bytes of a body.
func (c *Conn) Write(p []byte) (int, error) { return len(p), c.WritePieces(p) }

// WritePieces adds bytes of a body. If there are many, they go out with the buffered bytes in one system call, because
// each call would wake the far end.
func (c *Conn) WritePieces(pieces ...[]byte) error {
	size := len(c.out)
	for _, p := range pieces {
		size += len(p)
	}
	if size < gatherSize {
		for _, p := range pieces {
			c.out = append(c.out, p...)
		}
		return nil
	}
	all := append(net.Buffers{c.out}, pieces...)
	c.out = c.out[:0]
	_, err := all.WriteTo(c.stream)
	return err
}

// Flush sends what has been gathered.
func (c *Conn) Flush() error {
	if len(c.out) == 0 {
		return nil
	}
	_, err := c.stream.Write(c.out)
	c.out = c.out[:0]
	return err
}

// Close ends the conversation, and any call that waits on it.
func (c *Conn) Close() { _ = c.stream.Close() }

// Ready reports whether the start of another message has been read already.
func (c *Conn) Ready() bool { return int64(c.in.Buffered()) > c.unread }

var copyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// Copy is io.Copy in pieces that suit batches.
func Copy(to io.Writer, from io.Reader) error {
	buf := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buf)
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buf[:])
	return err
}
