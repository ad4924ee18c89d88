package login

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/progress"
)

// answerTime is how long a question stays on the screen. By then sshd has hung up, and a job that nobody watches must end.
const answerTime = 2 * time.Minute

// terminal is the user's terminal. A login must have the turn to ask on it.
type terminal struct {
	turn   chan struct{}
	asking *atomic.Bool
	// givenUp says why no more questions are asked. The turn guards it.
	givenUp error
}

func newTerminal(asking *atomic.Bool) *terminal {
	return &terminal{turn: make(chan struct{}, 1), asking: cmp.Or(asking, new(atomic.Bool))}
}

func (t *terminal) takeTurn(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if ctx.Err() != nil {
		<-t.turn
		return ctx.Err()
	}
	t.asking.Store(true)
	return nil
}

func (t *terminal) endTurn() {
	t.asking.Store(false)
	<-t.turn
}

// ask shows a question, and returns the line that the user types.
func (t *terminal) ask(ctx context.Context, question string, echo bool) (string, error) {
	if t.givenUp != nil {
		return "", t.givenUp
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", refusal{cannotAsk(question, "there is no terminal")}
	}
	defer func() { _ = tty.Close() }()
	if !posix.InForeground(tty) {
		// A read would stop the whole job, and its other hosts would take it for dead.
		return "", cannotAsk(question, "this job is in the background")
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGCONT)
	defer signal.Stop(signals)

	usual, err := posix.TerminalMode(tty)
	if err != nil {
		return "", err
	}
	mode := *usual
	if !echo {
		mode.Lflag = mode.Lflag&^unix.ECHO | unix.ECHONL
	}
	// This keeps away the progress lines of the pipeline's other tools, which would be drawn over the question.
	guest := progress.NewGuest(os.Stderr)
	_ = guest.Send(nil, true)
	defer func() { _ = guest.Send(nil, false) }()
	show := func() {
		posix.SetTerminalMode(tty, &mode)
		_, _ = tty.WriteString(question)
	}
	show()
	defer posix.SetTerminalMode(tty, usual)

	// Where closing the terminal does not interrupt this read, it ends with the process.
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(tty).ReadString('\n')
		typed <- line
	}()
	expired := time.After(answerTime)
	for t.givenUp == nil {
		select {
		case line := <-typed:
			if strings.HasSuffix(line, "\n") {
				return line, nil
			}
			_, _ = tty.WriteString("\n")
			return "", refusal{errors.New("ssh's question was not answered")}
		case sig := <-signals:
			if sig == syscall.SIGCONT {
				show() // the shell has turned the echo on meanwhile
			} else {
				t.givenUp = refusal{errors.New("the login was interrupted")}
			}
		case <-ctx.Done():
			t.givenUp = ctx.Err()
		case <-expired:
			t.givenUp = refusal{fmt.Errorf("ssh's question was not answered within %v", answerTime)}
		}
	}
	_, _ = tty.WriteString("\n")
	return "", t.givenUp
}

func cannotAsk(question, why string) error {
	if strings.Contains(question, "continue connecting") {
		return fmt.Errorf("its host key is not known, and %s; log in once with ssh to accept it", why)
	}
	last := question[strings.LastIndexByte(question, '\n')+1:]
	return fmt.Errorf("ssh asks %q, and %s; use ssh-agent, or a key with no passphrase", oneLine(last), why)
}
