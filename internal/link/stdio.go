package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
)

const (
	stdioNetwork = "stdio"
	// loginTimeout leaves time to type a password.
	loginTimeout = 2 * time.Minute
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

// DialCommand runs argv, such as ssh HOST ss-hub attach, and opens a session on
// its stdin and stdout. Text before the greeting is skipped. The command ends
// with the session, and the end of its stderr is quoted in errors.
func DialCommand(ctx context.Context, argv []string, cfg Config) (*Session, error) {
	conn, err := startCommand(argv)
	if err != nil {
		return nil, err
	}
	cfg.HandshakeTimeout = cmp.Or(cfg.HandshakeTimeout, loginTimeout)
	s, err := start(ctx, conn, cfg, true)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrDown) {
		err = conn.explain(err)
	}
	return s, err
}

// commandConn is the stdio of a child process.
type commandConn struct {
	stdioConn
	cmd    *exec.Cmd
	stdout *os.File
	stderr tail
	exited chan struct{}
}

func startCommand(argv []string) (*commandConn, error) {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, refusal(err)
	}
	// The command ignores Ctrl-C, which reaches the whole foreground group, because a tool needs its link to finish its
	// work. A separate process group would do that too, but would keep ssh from asking for a password.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `trap '' INT TERM; exec "$@"`, "sh"}, argv...)...)
	c := &commandConn{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = &c.stderr
	cmd.WaitDelay = 200 * time.Millisecond // an ssh control master keeps stderr open

	stdout, childOut, err := os.Pipe() // not StdoutPipe, which Wait closes unread
	if err != nil {
		return nil, err
	}
	defer func() { _ = childOut.Close() }()
	cmd.Stdout, c.stdout = childOut, stdout
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	c.stdioConn = newStdioConn(stdout, stdin, argv[0])
	go func() {
		_ = cmd.Wait() // explain reads the status
		close(c.exited)
	}()
	return c, nil
}

// Close gives the command EOF, and kills it if that is not enough.
func (c *commandConn) Close() error {
	err := c.stdioConn.Close()
	select {
	case <-c.exited:
	case <-time.After(closeGrace / 2):
		_ = c.cmd.Process.Kill()
		<-c.exited
	}
	_ = c.stdout.Close()
	return err
}

// explain adds to err how the command ended. It is called after Close.
func (c *commandConn) explain(err error) error {
	how := c.stderr.String()
	switch status := c.cmd.ProcessState.ExitCode(); {
	case status == 126 || status == 127:
		return refusal(fmt.Errorf("%s: %s; install ss-hub on that host, in the PATH that ssh commands get", c.name, how))
	case status > 0:
		return fmt.Errorf("%w (%s: %w)", err, c.name, &ExitError{Status: status, Stderr: how})
	case how != "":
		return fmt.Errorf("%w (%s: %s)", err, c.name, how)
	}
	return err
}

// ExitError is in the error of a link whose command has failed.
type ExitError struct {
	Status int
	// Stderr is the end of what it said, on one line.
	Stderr string
}

func (e *ExitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", e.Status, e.Stderr), ": ")
}

// tail keeps the last bytes written to it. It needs no lock, because it is read only after the command's Wait.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 512
	t.text = append(t.text, p...)
	t.text = t.text[max(len(t.text)-keep, 0):]
	return len(p), nil
}

// String is one line that is safe on a terminal.
func (t *tail) String() string {
	return strings.Join(strings.FieldsFunc(string(t.text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
