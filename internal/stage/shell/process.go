package shell

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// tick is how often a process that is silent is looked at.
const tick = 250 * time.Millisecond

// statusTimedOut is the status of a run that took too long, as timeout(1) has it.
const statusTimedOut = 124

// process is one running command. One goroutine drives all its pipes, which never block.
type process struct {
	*launcher
	pid int
	// These are our ends of its pipes, or -1.
	stdin, stdout, report int
	// leftover reads what it has left in its stdin, once that is closed, or is -1.
	leftover int
	stderr   *stderrTail

	// queue is what it has yet to get, after pending.
	queue   []chunk
	pending []byte
	scratch []byte
	written int
	// gauge grows stdin and stdout in a flood.
	gauge *posix.Gauge

	exited   bool
	status   syscall.WaitStatus
	timedOut atomic.Bool
}

// failure is a run or an answer that went wrong.
type failure struct {
	status int
	reason string
	stderr []byte
	// signal is what ended the process, if one did.
	signal syscall.Signal
	// unread says that the process had read none of its input.
	unread bool
}

func (f *failure) Error() string { return f.reason }

// fatal returns the error that stops the stage; cure follows the reason.
func (f *failure) fatal(where, cure string) error {
	if where != "" {
		where += ": "
	}
	return stream.CommandError{Status: f.status, Err: errors.New(where + f.reason + cure), Unread: f.unread}
}

// connect makes the pipes. It returns the child's descriptors, and those of them to close once it has started.
func (p *process) connect(stdin, stdout bool) (files []uintptr, theirs []int, err error) {
	files = []uintptr{p.null.Fd(), p.Stderr.Fd(), p.Stderr.Fd()}
	p.leftover = -1
	pipe := func(fd int, childReads bool) int {
		ours, other, pipeErr := newPipe()
		if pipeErr != nil {
			err = pipeErr
			return -1
		}
		if childReads {
			ours, other = other, ours
		}
		_, _ = unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK)
		files[fd], theirs = uintptr(other), append(theirs, other)
		return ours
	}
	if stdin {
		p.stdin = pipe(0, true)
	}
	if stdout {
		p.stdout = pipe(1, false)
	}
	p.gauge = posix.NewGauge(p.floodPipeSize(), p.stdin, p.stdout)
	if p.captures {
		if fd := pipe(2, false); fd >= 0 {
			p.stderr = newStderrTail(fd, p.Stderr)
		}
	}
	if !stdout {
		files[1] = files[2]
	}
	if p.reports {
		files = append(files, 0, 0)
		fd := pipe(3, true)
		_, _ = unix.Write(fd, []byte(reporter))
		closeFD(&fd)
		p.report = pipe(4, false)
	}
	return files, theirs, err
}

const pipeSize = 1 << 20

// floodPipeSize is what a command's pipes grow to. Many jobs get less each, since a user's pipes have a common limit.
func (l *launcher) floodPipeSize() int { return min(pipeSize, 8<<20/l.MaxJobs) }

// roomy reports whether its pipes hold pipeSize each.
func (p *process) roomy() bool { return p.floodPipeSize() == pipeSize && p.gauge.Roomy() }

func closeFD(fd *int) {
	if *fd >= 0 {
		_ = syscall.Close(*fd)
		*fd = -1
	}
}

func (p *process) disconnect() {
	p.closeStdin()
	closeFD(&p.leftover)
	closeFD(&p.stdout)
	closeFD(&p.report)
}

func (p *process) closeStdin() {
	if p.stdin >= 0 {
		p.leftover = openLeftover(p.stdin)
	}
	closeFD(&p.stdin)
	p.queue, p.pending = nil, nil
}

func (p *process) enqueue(chunks ...chunk) {
	if p.stdin >= 0 {
		p.queue = append(p.queue, chunks...)
	}
}

// sending reports whether some of what was enqueued has yet to be written.
func (p *process) sending() bool { return len(p.pending) > 0 || len(p.queue) > 0 }

// write writes as much as the pipe takes. A command that reads no more is judged by its status.
func (p *process) write() error {
	for p.sending() {
		if len(p.pending) == 0 {
			recs, err := p.queue[0].load(&p.scratch)
			if err != nil {
				return err
			}
			p.pending, p.queue = recs.Data, p.queue[1:]
			p.gauge.Count(len(p.pending))
			continue
		}
		// Not vmsplice: a command may splice those pages on, and they would change when their memory is used again.
		n, err := unix.Write(p.stdin, p.pending)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			return nil
		case errors.Is(err, unix.EPIPE):
			p.closeStdin()
		case err != nil:
			return fmt.Errorf("cannot write to %s: %w", p.Command.Name(), err)
		default:
			p.pending, p.written = p.pending[n:], p.written+n
			if len(p.pending) > 0 {
				return nil
			}
		}
	}
	return nil
}

// read returns what output there is. At its end it closes stdout.
func (p *process) read(buf []byte) int {
	n, err := unix.Read(p.stdout, buf)
	if n <= 0 && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		closeFD(&p.stdout)
	}
	n = max(n, 0)
	p.gauge.Count(n)
	return n
}

// events is which descriptors are ready.
type events struct{ stdin, stdout, bell, none bool }

// poll waits until stdin takes more, stdout has more, or bell, unless it is -1, can be read.
func poll(stdin, stdout, bell int, limit time.Duration) events {
	fds := [...]unix.PollFd{
		{Fd: int32(stdin), Events: unix.POLLOUT},
		{Fd: int32(stdout), Events: unix.POLLIN},
		{Fd: int32(bell), Events: unix.POLLIN},
	}
	if limit > 0 && limit < time.Millisecond { // which poll(2) cannot measure
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(limit))))
		limit = 0
	}
	n, _ := unix.Poll(fds[:], int((max(limit, 0)+time.Millisecond-1)/time.Millisecond))
	return events{fds[0].Revents != 0, fds[1].Revents != 0, fds[2].Revents != 0, n == 0}
}

func (p *process) poll(bell int, limit time.Duration) events {
	if p.sending() {
		return poll(p.stdin, p.stdout, bell, limit)
	}
	return poll(-1, p.stdout, bell, limit)
}

// doze lets a slow command fill its pipes for a while, and returns at once if it closes its output.
// Else each few kilobytes that it reads or writes would wake this process.
// It is given its last pause and the bytes moved since, and returns the pause that it took.
func (p *process) doze(pause time.Duration, moved int) time.Duration {
	switch {
	case !p.roomy() || p.stdout < 0 || moved > pipeSize/4:
		return 0
	case moved < pipeSize/16:
		pause = min(2*pause+time.Millisecond, 15*time.Millisecond)
	}
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(p.stdout)}}, int(pause/time.Millisecond))
	return pause
}

// reap collects the process's status. With WNOHANG it only looks.
func (p *process) reap(options int) error {
	for !p.exited {
		pid, err := syscall.Wait4(p.pid, &p.status, options|syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("cannot wait for %s: %w", p.Command.Name(), err)
		case pid == 0:
			return nil
		case !p.status.Stopped():
			p.exited = true
		case p.status.StopSignal() == syscall.SIGTTIN || p.status.StopSignal() == syscall.SIGTTOU:
			return fmt.Errorf("%s wants the terminal, which commands cannot have; give it its password or answer in another way", p.Command.Name())
		}
	}
	return nil
}

// limit ends the process after the timeout, if there is one, unless stop is called first.
func (p *process) limit() (stop func() bool) {
	if p.Timeout == 0 {
		return func() bool { return true }
	}
	return time.AfterFunc(p.Timeout, p.expire).Stop
}

func (p *process) expire() {
	p.timedOut.Store(true)
	terminate(p.pid)
}

// discard ends a process whose work is not wanted.
func (p *process) discard() {
	_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	p.disconnect()
	_ = p.reap(0)
	p.guard.leave(p.pid)
}

// wait waits for the process to end. Its error is a *failure if the status means one.
func (p *process) wait() error {
	p.closeStdin()
	if err := p.reap(0); err != nil {
		p.discard()
		return err
	}
	f := p.judge()
	if f != nil {
		f.unread = p.readNothing()
	}
	p.disconnect()
	if f != nil {
		// What a failed run left behind would be in the way of its next try.
		terminate(p.pid)
	}
	p.guard.leave(p.pid)
	if stderr := p.stderr.finish(); f != nil {
		f.stderr = stderr
		return f
	}
	return nil
}

func (p *process) judge() *failure {
	name, status := p.Command.Name(), posix.Status(p.status)
	var report []byte
	if status != 0 && p.report >= 0 {
		report = make([]byte, 4<<10)
		n, _ := unix.Read(p.report, report)
		report = report[:max(n, 0)]
	}
	if p.OK == nil {
		status = p.Command.blame(status, string(report))
	}
	switch {
	case p.timedOut.Load():
		return &failure{status: statusTimedOut, reason: fmt.Sprintf("%s timed out after %v", name, p.Timeout)}
	case slices.Contains(p.OK, status), p.OK == nil && status == 0:
		return nil
	case p.status.Signaled():
		sig := p.status.Signal()
		return &failure{status: status, signal: sig, reason: fmt.Sprintf("%s was killed by %s", name, unix.SignalName(sig))}
	}
	return &failure{status: status, reason: fmt.Sprintf("%s failed with status %d", name, status)}
}
