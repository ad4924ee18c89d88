package login

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"shellstreaming/internal/link"
	"shellstreaming/internal/sys/posix"
)

// A process is an ssh in a session of its own, with a pseudo-terminal that only this program holds. So Ctrl-C does not
// reach it, and its questions can be put to the user one at a time. And however this program ends, the terminal hangs
// up, which ends ssh and the ssh of a jump host too.
type process struct {
	*link.Command
	cmd         *exec.Cmd
	master, tty *os.File
	// shown delivers what ssh writes to its terminal, other than white space and the echo of an answer.
	shown chan string
	typed chan string
}

// passHangUps undoes nohup for the processes that this one starts, since they inherit only a signal that is ignored, and not
// one that is caught. This process still does nothing about it.
var passHangUps = sync.OnceFunc(func() {
	if signal.Ignored(unix.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), unix.SIGHUP)
	}
})

func startProcess(argv []string) (*process, error) {
	passHangUps()
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, refusal{fmt.Errorf("cannot run %s: %w; install ssh, or name it in SS_SSH", argv[0], posix.Reason(errors.Unwrap(err)))}
	}
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), shown: make(chan string, 16), typed: make(chan string, 1)}
	var err error
	p.master, p.tty, err = openTerminal()
	if err != nil {
		return nil, fmt.Errorf("cannot open a terminal for ssh: %w", err)
	}
	p.cmd.ExtraFiles, p.cmd.SysProcAttr = []*os.File{p.tty}, posix.OwnSession()
	p.cmd.SysProcAttr.Setctty, p.cmd.SysProcAttr.Ctty = true, 3
	p.Command, err = link.StartCommand("ssh", p.cmd)
	if err != nil {
		p.hangUp()
		return nil, err
	}
	go p.listen()
	go func() {
		<-p.Exited()
		p.hangUp()
	}()
	return p, nil
}

func openTerminal() (master, tty *os.File, err error) {
	blocking, tty, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = blocking.Close() }()
	master, err = posix.Pollable(blocking)
	if err != nil {
		_ = tty.Close()
	}
	return master, tty, err
}

func (p *process) hangUp() { _, _ = p.master.Close(), p.tty.Close() }

// kill ends ssh and all that it has started.
func (p *process) kill() {
	select {
	case <-p.Exited():
	default:
		_ = unix.Kill(-p.cmd.Process.Pid, unix.SIGKILL)
	}
	_ = p.Close()
}

// listen reads the terminal until it is closed.
func (p *process) listen() {
	// A question may be written in pieces, so it is complete only after this long a pause.
	const pause = 50 * time.Millisecond
	buf := make([]byte, 4096)
	for {
		_ = p.master.SetReadDeadline(time.Time{})
		n, err := p.master.Read(buf)
		if err != nil {
			return
		}
		_ = p.master.SetReadDeadline(time.Now().Add(pause))
		more, _ := io.ReadFull(p.master, buf[n:])
		text := strings.ReplaceAll(string(buf[:n+more]), "\r", "")
		select {
		case answer := <-p.typed:
			text = strings.TrimPrefix(text, answer)
		default:
		}
		if strings.TrimSpace(text) == "" {
			continue
		}
		select {
		case p.shown <- strings.TrimLeft(text, "\n"):
		default: // the login is over, and nobody listens
		}
	}
}

// echoes reports whether ssh lets the answer to its question be seen.
func (p *process) echoes() bool {
	mode, err := posix.TerminalMode(p.tty)
	return err == nil && mode.Lflag&unix.ECHO != 0
}

func (p *process) answer(line string) {
	select {
	case p.typed <- line:
	default:
	}
	_, _ = p.master.WriteString(line) // if ssh has ended, its stderr says why
}
