package source

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mattn/go-isatty"

	"shellstreaming/internal/record/cut"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/backoff"
	"shellstreaming/internal/sys/posix"
)

const (
	commandName = "exec"

	firstBackoff = 100 * time.Millisecond
	// The pause grows up to usefulBackoff for a command that gives records, and up to maxBackoff for any other.
	usefulBackoff, maxBackoff = time.Second, 30 * time.Second
	// steadyRun is how long a command must last for the pause after it to be the shortest again.
	steadyRun = 10 * time.Second
	// termGrace is the time from SIGTERM to SIGKILL.
	termGrace = 2 * time.Second
	// memberGrace is the same for processes that outlast the shell. It is short, since zombies count as alive.
	memberGrace = 250 * time.Millisecond
)

// execute runs the command and reads its output. Under Follow it starts the command again whenever it ends.
func (s *run) execute() error {
	s.out.Header.OneInput = true
	if err := s.start(nil); err != nil {
		return err
	}
	var group atomic.Int64
	posix.SuspendTogether(func() []int {
		if running := group.Load(); running != 0 {
			return []int{int(running)}
		}
		return nil
	})
	pauses := backoff.Pauses{First: firstBackoff}
	for {
		r, began, before := s.newReading(0, commandName), time.Now(), s.out.Records
		err := s.runCommand(r, &group)
		failure, failed := errors.AsType[stream.CommandError](err)
		if !s.Follow || err != nil && (!failed || failure.Status == posix.CannotRun || failure.Status == posix.NotFound) {
			return err
		}
		switch {
		case time.Since(began) >= steadyRun:
			pauses.Longest = firstBackoff
		case s.out.Records > before:
			pauses.Longest = usefulBackoff
		default:
			pauses.Longest = maxBackoff
		}
		pause := pauses.Next()
		if failed {
			s.stage.Warn(fmt.Sprintf("%v; starting it again in %v", err, pause))
		} else {
			s.stage.Debug(fmt.Sprintf("the command has ended; starting it again in %v", pause))
		}
		due := make(chan struct{})
		time.AfterFunc(pause, func() { close(due) })
		if err := s.await(r, due); err != nil {
			return err
		}
	}
}

// runCommand runs the command once, and stores its process group in group meanwhile. No process of it is left after.
func (s *run) runCommand(r *reading, group *atomic.Int64) error {
	out, in, err := os.Pipe()
	if err != nil {
		return err
	}
	defer out.Close()
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = in, s.Stderr, posix.OwnSession()
	if !isatty.IsTerminal(s.Stdin.Fd()) { // the command would take what is typed for the shell
		cmd.Stdin = s.Stdin
	}
	err = cmd.Start()
	_ = in.Close()
	if err != nil {
		return stream.CommandError{Status: posix.CannotRun, Err: fmt.Errorf("--exec: %w", err)}
	}
	group.Store(int64(cmd.Process.Pid))
	defer group.Store(0)
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	defer terminate(cmd.Process.Pid, exited)

	if err := s.readLive(r, posix.Gauged(out, batchBytes)); err != nil {
		return err
	}
	if err := s.await(r, exited); err != nil {
		return err
	}
	failure := commandFailure(cmd.ProcessState)
	if failure == nil {
		return s.cut(r, cut.EOF)
	}
	if err := s.cut(r, cut.Pause); err != nil {
		return err
	}
	if rest := r.rest(); len(rest) > 0 {
		r.start = len(r.buf)
		reject := cut.Reject{Line: r.cutter.Line, Text: rest, Err: errors.New("the command failed before the end of this record")}
		if err := s.reject(r, reject); err != nil {
			return err
		}
	}
	return failure
}

func commandFailure(state *os.ProcessState) error {
	if state.Success() {
		return nil
	}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return stream.CommandError{Status: posix.Status(status), Err: fmt.Errorf("the command of --exec was ended by a signal: %v", status.Signal())}
	}
	return stream.CommandError{Status: state.ExitCode(), Err: fmt.Errorf("the command of --exec failed with status %d", state.ExitCode())}
}

// terminate ends a process group, whose members may outlast its leader, and waits for the leader.
func terminate(group int, exited <-chan struct{}) {
	_ = syscall.Kill(-group, syscall.SIGTERM)
	select {
	case <-exited:
		for end := time.Now().Add(memberGrace); syscall.Kill(-group, 0) == nil; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(end) {
				_ = syscall.Kill(-group, syscall.SIGKILL)
				return
			}
		}
	case <-time.After(termGrace):
		_ = syscall.Kill(-group, syscall.SIGKILL)
		<-exited
	}
}
