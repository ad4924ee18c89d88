package link

import (
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"shellstreaming/internal/sys/posix"
)

const (
	stdioNetwork = "stdio"
	// floodPipeSize holds a whole block, so that neither side of a pipe waits for the other within one.
	floodPipeSize = 1 << 20
)

type stdioAddr string

func (stdioAddr) Network() string  { return stdioNetwork }
func (a stdioAddr) String() string { return string(a) }

// stdioConn is a connection made of two files, on which deadlines must work.
type stdioConn struct {
	name    stdioAddr
	in, out *os.File
	r, w    *posix.GaugedFile
}

func newStdioConn(in, out *os.File, name string) stdioConn {
	return stdioConn{stdioAddr(name), in, out, posix.Gauged(in, floodPipeSize), posix.Gauged(out, floodPipeSize)}
}

// Stdio makes a connection of this process's stdin and stdout, which nothing else may use from then on. The other end
// sees them close only when the process ends.
func Stdio() (net.Conn, error) {
	in, err := posix.Pollable(os.Stdin)
	if err != nil {
		return nil, err
	}
	out, err := posix.Pollable(os.Stdout)
	if err != nil {
		_ = in.Close()
		return nil, err
	}
	return newStdioConn(in, out, "stdio"), nil
}

func (c stdioConn) Read(p []byte) (int, error) { return c.r.Read(p) }

// Write ignores a broken pipe, because what is left to read may bring the reason. The end of that ends the connection.
func (c stdioConn) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return len(p), nil
	}
	return n, err
}

func (c stdioConn) Close() error         { return errors.Join(c.in.Close(), c.out.Close()) }
func (c stdioConn) LocalAddr() net.Addr  { return c.name }
func (c stdioConn) RemoteAddr() net.Addr { return c.name }

func (c stdioConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
func (c stdioConn) SetReadDeadline(t time.Time) error  { return c.in.SetReadDeadline(t) }
func (c stdioConn) SetWriteDeadline(t time.Time) error { return c.out.SetWriteDeadline(t) }
