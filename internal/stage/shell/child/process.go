package child

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"shellstreaming/internal/stage/shell/command"
	"shellstreaming/internal/stage/shell/fresh"
	"shellstreaming/internal/sys/posix"
)

// process is a Process on this host. Our ends of its pipes never block.
type process struct {
	*local
	members []*member
	// withoutBash says that the members are the programs of a script.
	withoutBash bool
	// These are our ends of its pipes, or -1. A script says on report how its last pipeline ended.
	stdin, stdout, report int
	// leftover reads what the process has left in its stdin, once we have closed our end. Until then it is -1.
	leftover      int
	stderr        *stderrTail
	bell          *bell
	separateInput bool

	// gauge grows stdin and stdout in a flood. It has counted the bytes written, and those offered but declined.
	gauge             *posix.Gauge
	written, declined int
	// pause is the length of the last Doze. Under SeparateInput, the writer last paused for writerPause, at writtenThen.
	pause, writerPause time.Duration
	writtenThen        int

	// Once it has exited, status is what the system said, and judged is the status that counts.
	exited   bool
	status   syscall.WaitStatus
	judged   int
	timedOut atomic.Bool
	// expiry is the timer of ExpireAfter, or nil.
	expiry *time.Timer
}

// connect makes the pipes. It returns the child's descriptors, and those of them to close once it has started.
func (p *process) connect(stdin, stdout bool) (files []uintptr, theirs []int, err error) {
	files = []uintptr{p.null.Fd(), p.Stderr.Fd(), p.Stderr.Fd()}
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
	if p.CaptureStderr {
		if fd := pipe(2, false); fd >= 0 {
			p.stderr = newStderrTail(fd, p.Stderr)
		}
	}
	if !stdout {
		files[1] = files[2]
	}
	if p.reports && !p.withoutBash {
		files = append(files, 0, 0)
		fd := pipe(3, true)
		_, _ = unix.Write(fd, []byte(command.Reporter))
		closeFD(&fd)
		p.report = pipe(4, false)
	}
	return files, theirs, err
}

const pipeSize = 1 << 20

// floodPipeSize is the size that a command's pipes grow to. All pipes of a user share one limit, so the jobs divide it.
func (l *local) floodPipeSize() int { return min(pipeSize, 8<<20/l.MaxJobs) }

// roomy reports whether the pipes have grown to pipeSize.
func (p *process) roomy() bool { return p.floodPipeSize() == pipeSize && p.gauge.Roomy() }

func closeFD(fd *int) {
	if *fd >= 0 {
		_ = syscall.Close(*fd)
		*fd = -1
	}
}

func (p *process) disconnect() {
	if p.expiry != nil {
		p.expiry.Stop()
	}
	if !p.separateInput {
		closeFD(&p.stdin)
	}
	closeFD(&p.leftover)
	closeFD(&p.stdout)
	closeFD(&p.report)
}

func (p *process) InputOpen() bool   { return p.stdin >= 0 }
func (p *process) OutputOpen() bool  { return p.stdout >= 0 }
func (p *process) Unread() int       { return unread(p.stdin) }
func (p *process) Look() Idleness    { return look(p.members[0].pid, p.stdin) }
func (p *process) HoardsInput() bool { return hoardsInput(p.members[0].pid) }

func (p *process) Lag(time.Time) (time.Duration, bool) { return 0, true }

func (p *process) CloseInput() {
	if p.stdin >= 0 && !p.separateInput {
		p.leftover = openLeftover(p.stdin)
	}
	closeFD(&p.stdin)
}

func (p *process) Offer(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	p.gauge.Count(max(0, len(text)-p.declined))
	n, err := p.write(text)
	p.written, p.declined = p.written+n, len(text)-n
	if errors.Is(err, unix.EPIPE) {
		p.CloseInput()
	} else if err != nil && !isTemporary(err) {
		return 0, fmt.Errorf("cannot write to %s: %w", p.Command.Name(), err)
	}
	return n, nil
}

// write puts as much of text into the process's stdin as fits.
func (p *process) write(text []byte) (int, error) {
	if n := fresh.Lend(p.stdin, text); n > 0 {
		return n, nil
	}
	n, err := unix.Write(p.stdin, text)
	return max(n, 0), err
}

func isTemporary(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

func (p *process) Receive(buf []byte) int {
	n, err := unix.Read(p.stdout, buf)
	if n <= 0 && !isTemporary(err) {
		closeFD(&p.stdout)
	}
	n = max(n, 0)
	p.gauge.Count(n)
	return n
}

func (p *process) Await(want Events, limit time.Duration) Events {
	fds := [...]unix.PollFd{{Fd: -1}, {Fd: -1}, {Fd: -1}}
	if want.Input && p.separateInput && p.roomy() {
		// Without a pause, every few kilobytes that the command reads would wake the writer.
		p.writerPause = nextPause(p.writerPause, p.written-p.writtenThen, 2, time.Millisecond)
		p.writtenThen = p.written
		posix.Poll(nil, p.writerPause)
	}
	if want.Input {
		fds[0] = unix.PollFd{Fd: int32(p.stdin), Events: unix.POLLOUT}
	}
	if want.Output {
		fds[1] = unix.PollFd{Fd: int32(p.stdout), Events: unix.POLLIN}
	}
	if want.Bell && p.bell != nil {
		fds[2] = unix.PollFd{Fd: int32(p.bell.r), Events: unix.POLLIN}
	}
	n := posix.Poll(fds[:], max(limit, 0))
	if fds[2].Revents != 0 {
		p.bell.Wait()
	}
	return Events{Input: fds[0].Revents != 0, Output: fds[1].Revents != 0, Bell: fds[2].Revents != 0, Quiet: n == 0}
}

// Doze returns at once if the command closes its output.
func (p *process) Doze(moved int, longest time.Duration) {
	if !p.roomy() || p.stdout < 0 {
		return
	}
	// A command that has all its input cannot run short of it, so its pauses may grow faster.
	growth := 4
	if p.separateInput || p.stdin >= 0 {
		growth = 2
	}
	p.pause = nextPause(p.pause, moved, growth, longest)
	posix.Poll([]unix.PollFd{{Fd: int32(p.stdout)}}, p.pause)
}

// nextPause returns a pause in which the command should get through half a pipe. It has moved so many bytes in the last.
func nextPause(last time.Duration, moved, growth int, longest time.Duration) time.Duration {
	const first, shortest = 200 * time.Microsecond, 20 * time.Microsecond
	if last == 0 {
		return first
	}
	fitting := last * (pipeSize / 2) / time.Duration(max(moved, 1))
	if moved > pipeSize*3/4 { // the pipe was the limit, so the command may be much faster than this shows
		longest = first
	}
	return max(shortest, min(fitting, time.Duration(growth)*last, longest))
}

func (p *process) State() (State, error) {
	err := p.reap(syscall.WNOHANG)
	switch {
	case !p.exited:
		return Running, err
	case p.timedOut.Load():
		return TimedOut, nil
	case p.succeeded():
		return Succeeded, nil
	}
	return Failed, nil
}

func (p *process) Terminate() { terminate(p.groups()...) }

func (p *process) Expire() {
	p.timedOut.Store(true)
	p.Terminate()
}

func (p *process) ExpireAfter(timeout time.Duration) {
	if timeout > 0 {
		p.expiry = time.AfterFunc(timeout, p.Expire)
	}
}

func (p *process) Discard() {
	for _, pid := range p.groups() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	}
	p.disconnect()
	_ = p.reap(0)
	p.leave(p.members...)
}

func (p *process) Wait() (Exit, error) {
	if !p.separateInput {
		p.CloseInput()
	}
	if err := p.reap(0); err != nil {
		p.Discard()
		return Exit{}, err
	}
	if p.withoutBash && !p.timedOut.Load() && p.ctx.Err() == nil {
		p.tellOfSignals()
	}
	f := p.failure()
	if f == nil {
		p.disconnect()
		p.leave(p.members...)
		return Exit{p.status.ExitStatus(), p.stderr.finish()}, nil
	}
	f.Unread = p.readNothing()
	p.disconnect()
	p.Terminate() // what a failed run left behind would be in the way of its next try
	p.leave(p.members...)
	f.Stderr = p.stderr.finish()
	return Exit{}, f
}

// judge returns the status that counts for a process that has just exited.
func (p *process) judge() int {
	status := posix.Status(p.status)
	if status == 0 || p.OK != nil {
		return status
	}
	if p.withoutBash && p.reports {
		var statuses []int
		for _, m := range p.members {
			statuses = append(statuses, posix.Status(m.status))
		}
		return p.Command.Judge(status, p.Command.Report(statuses))
	}
	report := make([]byte, 4<<10)
	n, _ := unix.Read(p.report, report) // this fails if no report was asked for
	return p.Command.Judge(status, string(report[:max(n, 0)]))
}

func (p *process) succeeded() bool {
	return slices.Contains(p.OK, p.judged) || p.OK == nil && p.judged == 0
}

func (p *process) failure() *Failure {
	name := p.Command.Name()
	switch {
	case p.timedOut.Load():
		return &Failure{Status: StatusTimedOut, Reason: fmt.Sprintf("%s timed out after %v", name, p.Timeout)}
	case p.succeeded():
		return nil
	}
	f := &Failure{Status: p.judged, Reason: fmt.Sprintf("%s failed with status %d", name, p.judged)}
	if p.status.Signaled() {
		f.Signal = p.status.Signal()
		if !p.withoutBash { // bash would have outlived its program, and given a status
			f.Reason = fmt.Sprintf("%s was killed by %s", name, unix.SignalName(f.Signal))
		}
	}
	return f
}

// A command that fails before it reads, as after a syntax error or with its database down, has not failed because of its
// records. A queue must know that, or it would give up on them.

// openLeftover returns a reading end of the pipe that fd writes to, or -1 on a system that cannot make one.
// It must not be opened while more is to be written, or a command that has exited would not break the pipe.
func openLeftover(fd int) int {
	leftover, err := unix.Open("/proc/self/fd/"+strconv.Itoa(fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return leftover
}

// readNothing reports whether all that was written to a process that has ended is still in its pipe.
func (p *process) readNothing() bool {
	if p.leftover < 0 {
		return false
	}
	left, buf := 0, make([]byte, 64<<10)
	for {
		n, _ := unix.Read(p.leftover, buf)
		if n <= 0 {
			return left == p.written
		}
		left += n
	}
}

// stderrTail passes a command's messages on, and keeps the last of them.
type stderrTail struct {
	done chan struct{}
	// copying is false while the goroutine waits for the command to write.
	copying atomic.Bool

	mu   sync.Mutex
	tail []byte
}

// newStderrTail copies until every writer has closed the pipe. The guard ensures that this happens in the end.
func newStderrTail(fd int, to *os.File) *stderrTail {
	const kept = 4 << 10
	t := &stderrTail{done: make(chan struct{})}
	t.copying.Store(true)
	go func() {
		defer close(t.done)
		from := os.NewFile(uintptr(fd), "stderr")
		defer from.Close()
		buf := make([]byte, 2*kept)
		for {
			t.copying.Store(false)
			n, err := from.Read(buf)
			t.copying.Store(true)
			if err != nil {
				return
			}
			_, _ = to.Write(buf[:n])
			t.mu.Lock()
			t.tail = append(t.tail, buf[:n]...)
			t.tail = t.tail[max(0, len(t.tail)-kept):]
			t.mu.Unlock()
		}
	}()
	return t
}

// finish returns the tail once all messages are passed on. It does not wait for processes in the background.
func (t *stderrTail) finish() []byte {
	if t == nil {
		return nil
	}
	for waiting := true; waiting; {
		select {
		case <-t.done:
			waiting = false
		case <-time.After(Tick):
			waiting = t.copying.Load()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tail)
}
