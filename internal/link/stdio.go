package link

import (
	"io"
	"net"
)

const (
	stdioNetwork = "stdio"
)

type stdioAddr string

func (stdioAddr) Network() string  { return stdioNetwork }
func (a stdioAddr) String() string { return string(a) }

// stdioConn is one end of a net.Pipe, whose other end is copied to and from two files.
type stdioConn struct {
	net.Conn
	name stdioAddr
}

func (c stdioConn) LocalAddr() net.Addr  { return c.name }
func (c stdioConn) RemoteAddr() net.Addr { return c.name }

// Stdio makes a connection of a reader and a writer, such as os.Stdin and os.Stdout, and closes them when it ends. A
// read of stdin cannot be interrupted, which would hang yamux's Close. So a goroutine copies through a net.Pipe, where
// deadlines and Close work, and its last read is left to end with the process.
func Stdio(r io.ReadCloser, w io.WriteCloser) net.Conn { return newStdioConn(r, w, "stdio") }

func newStdioConn(r io.ReadCloser, w io.WriteCloser, name string) stdioConn {
	near, far := net.Pipe()
	go func() {
		pump(far, r)
		_ = far.Close()
		_ = r.Close()
	}()
	go func() {
		pump(w, far)
		_ = w.Close()
		// If w has broken, r may still bring the reason, so leave it to the end of r to end the connection.
		_, _ = io.Copy(io.Discard, far)
	}()
	return stdioConn{near, stdioAddr(name)}
}

// pump copies until either side fails, which the connection's user sees as its end.
func pump(w io.Writer, r io.Reader) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, 128<<10))
}
