package link

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"
)

// A Command is a connection to the stdin and stdout of a child process, such as ssh.
type Command struct {
	stdioConn
	cmd    *exec.Cmd
	stderr tail
	exited chan struct{}
}

// StartCommand starts cmd, which errors will call by this name.
func StartCommand(name string, cmd *exec.Cmd) (*Command, error) {
	c := &Command{cmd: cmd, exited: make(chan struct{})}
	cmd.Stderr = &c.stderr
	cmd.WaitDelay = 200 * time.Millisecond // an ssh control master keeps stderr open

	stdout, childOut, err := os.Pipe() // not StdoutPipe, which Wait closes unread
	if err != nil {
		return nil, err
	}
	defer func() { _ = childOut.Close() }()
	childIn, stdin, err := os.Pipe()
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	defer func() { _ = childIn.Close() }()
	cmd.Stdin, cmd.Stdout = childIn, childOut
	c.stdioConn = newStdioConn(stdout, stdin, name)
	if err := cmd.Start(); err != nil {
		_ = c.stdioConn.Close()
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // Explain reads the status
		close(c.exited)
	}()
	return c, nil
}

// Dial opens a session with the command, and skips any text before the greeting. The command ends with the session, or
// if there is none, and the end of its stderr is quoted in errors.
func (c *Command) Dial(ctx context.Context, cfg Config) (*Session, error) {
	s, err := start(ctx, c, cfg, true)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrDown) {
		err = c.Explain(err)
	}
	return s, err
}

// Exited is closed once the command has ended.
func (c *Command) Exited() <-chan struct{} { return c.exited }

// Close gives the command EOF, and kills it if that is not enough.
func (c *Command) Close() error {
	err := c.out.Close()
	select {
	case <-c.exited:
	case <-time.After(closeGrace / 2):
		_ = c.cmd.Process.Kill()
		<-c.exited
	}
	_ = c.in.Close()
	return err
}

// Explain adds to err how the command ended. It must be called after Close.
func (c *Command) Explain(err error) error {
	how := c.stderr.String()
	switch status := c.cmd.ProcessState.ExitCode(); {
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
