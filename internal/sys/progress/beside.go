package progress

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// Write writes text to the terminal in place of the line, which comes back below it.
func (l *Line) Write(text []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(text) == 0 {
		return 0, nil
	}
	out := text
	if !l.midLine && (l.shown || l.claim.lineShown()) {
		out = append([]byte(wipe), text...)
	}
	l.shown, l.midLine = false, text[len(text)-1] != '\n'
	_, err := l.terminal.Write(out)
	return len(text), err
}

// Pipe returns a file through which other processes can Write. finish passes on what is left in it, and closes it.
func (l *Line) Pipe() (w *os.File, finish func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer r.Close()
		if _, err := io.Copy(l, r); errors.Is(err, os.ErrDeadlineExceeded) && l.copyRest(r) {
			// A process that has detached itself would die of its next message if the pipe had no reader.
			heir := exec.Command("cat")
			heir.Stdin, heir.Stdout, heir.SysProcAttr = r, l.terminal, &unix.SysProcAttr{Setsid: true}
			_ = heir.Start()
		}
	}()
	return w, func() {
		// The end of the pipe is not awaited, since a process that has detached itself may keep it open for ever.
		_ = w.Close()
		_ = r.SetReadDeadline(time.Now())
		<-copied
	}, nil
}

// copyRest writes what a pipe holds now, and reports whether it still has a writer.
func (l *Line) copyRest(pipe *os.File) (open bool) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		rest := make([]byte, 1<<20) // no pipe holds more
		n, _ := unix.Read(int(fd), rest)
		_, _ = l.Write(rest[:max(n, 0)])
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, _ = unix.Poll(state, 0)
		open = state[0].Revents&unix.POLLHUP == 0
		_ = unix.SetNonblock(int(fd), false)
	})
	return open
}

// Guest writes to a terminal on which another tool of the pipeline may draw its line.
type Guest struct {
	terminal *os.File
	claim    claim
	midLine  bool
}

// NewGuest returns a Guest of the terminal.
func NewGuest(terminal *os.File) *Guest {
	return &Guest{terminal: terminal, claim: claim{int(terminal.Fd()), writing}}
}

// Send writes text in place of the line. midLine says that it leaves the cursor behind some text, which keeps the line away.
func (g *Guest) Send(text []byte, midLine bool) error {
	if midLine {
		g.claim.take()
	}
	if !g.midLine && g.claim.lineShown() {
		text = append([]byte(wipe), text...)
	}
	_, err := g.terminal.Write(text)
	if g.midLine && !midLine {
		g.claim.drop()
	}
	g.midLine = midLine
	return err
}

// Piped returns a writer to pipe, whose reader may print on the terminal what it is sent, as grep or jq would. Each write
// wipes the line, and keeps it away for long enough that such a program can print.
func Piped(pipe io.Writer, terminal *os.File) io.Writer {
	p := &piped{pipe: pipe, terminal: terminal, claim: claim{int(terminal.Fd()), writing}}
	p.release = time.AfterFunc(printTime, p.claim.drop)
	p.release.Stop()
	return p
}

const printTime = 200 * time.Millisecond

type piped struct {
	pipe     io.Writer
	terminal *os.File
	claim    claim
	release  *time.Timer
}

func (p *piped) Write(text []byte) (int, error) {
	if !p.claim.lineShown() {
		return p.pipe.Write(text)
	}
	stillAway := p.release.Stop()
	if !stillAway {
		p.claim.take()
		_, _ = p.terminal.WriteString(wipe)
	}
	defer p.release.Reset(printTime)
	return p.pipe.Write(text)
}
