package posix

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A flood is floodBytes or more within floodSpan. A single write that a new pipe could not hold starts one too.
const (
	newPipeBytes = 64 << 10
	floodBytes   = 256 << 10
	floodSpan    = time.Second
)

// Gauge keeps pipes large for as long as a flood goes through them. Large pipes are faster, but all
// the pipes of a user share one allowance, and once that is used up every new pipe of every program is tiny.
//
// Its calls may come from several goroutines. It needs no closing, and a pipe may be closed at any time.
type Gauge struct {
	size int

	mu    sync.Mutex
	pipes []watchedPipe
	// moved counts the bytes of the span that began at since.
	moved int
	since time.Time
	// flooded is set from the start of a flood until the pipes are small again. A timer ends each span meanwhile.
	flooded bool
	roomy   bool
}

// watchedPipe is a descriptor, and the inode that tells whether that number still means the same pipe.
type watchedPipe struct {
	fd    int
	inode uint64
	// usual is the pipe's size before it grew, or 0 if it has not grown.
	usual int
}

func pipeInode(fd int) (inode uint64, ok bool) {
	var st syscall.Stat_t
	err := syscall.Fstat(fd, &st)
	return st.Ino, err == nil && st.Mode&syscall.S_IFMT == syscall.S_IFIFO
}

func (p watchedPipe) closed() bool {
	inode, ok := pipeInode(p.fd)
	return !ok || inode != p.inode
}

// NewGauge returns a Gauge that grows these descriptors to size, all together. It ignores any that is not a pipe.
func NewGauge(size int, fds ...int) *Gauge {
	g := &Gauge{size: size}
	for _, fd := range fds {
		if inode, ok := pipeInode(fd); ok {
			g.pipes = append(g.pipes, watchedPipe{fd: fd, inode: inode})
		}
	}
	return g
}

// Count records n bytes that have been read, or are about to be written.
func (g *Gauge) Count(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.flooded && time.Since(g.since) > floodSpan {
		g.since, g.moved = time.Now(), 0
	}
	g.moved += n
	if !g.flooded && (g.moved >= floodBytes || n > newPipeBytes) && len(g.pipes) > 0 {
		g.grow()
		g.flooded, g.moved = true, 0
		time.AfterFunc(floodSpan, g.endSpan)
	}
}

// Roomy reports whether all the pipes have the full size now.
func (g *Gauge) Roomy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.roomy
}

func (g *Gauge) endSpan() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.moved >= floodBytes {
		g.grow() // the allowance may have had no room before
	} else {
		g.flooded = !g.shrink()
	}
	g.moved = 0
	if g.flooded {
		time.AfterFunc(floodSpan, g.endSpan)
	}
}

func (g *Gauge) grow() {
	g.pipes = slices.DeleteFunc(g.pipes, watchedPipe.closed)
	g.roomy = true
	for i, p := range g.pipes {
		switch now := pipeSize(p.fd); {
		case now >= g.size:
		case resizePipe(p.fd, g.size):
			g.pipes[i].usual = now
		default:
			g.roomy = false
		}
	}
}

// shrink reports whether all the pipes have their usual size again. A pipe that holds more data cannot shrink yet.
func (g *Gauge) shrink() (done bool) {
	g.pipes = slices.DeleteFunc(g.pipes, watchedPipe.closed)
	done = true
	for i, p := range g.pipes {
		switch {
		case p.usual == 0:
		case resizePipe(p.fd, p.usual):
			g.pipes[i].usual, g.roomy = 0, false
		default:
			done = false
		}
	}
	return done
}

// GaugedFile reads or writes a file that, if it is a pipe, grows in a flood.
type GaugedFile struct {
	file  *os.File
	gauge *Gauge
	// blocks says that the file is a pipe whose reads wait in the system call, and not in the runtime's poller.
	blocks bool
}

// Gauged returns f with a Gauge of this size.
func Gauged(f *os.File, size int) *GaugedFile {
	fd := -1
	// After f.Fd, Close would no longer interrupt a read.
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(n uintptr) { fd = int(n) })
	}
	gauge := NewGauge(size, fd)
	flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return &GaugedFile{f, gauge, len(gauge.pipes) > 0 && flags&unix.O_NONBLOCK == 0}
}

func (f *GaugedFile) Read(p []byte) (int, error) {
	if f.blocks {
		f.Readable(time.Second) // which is the cheaper way to wait; see Poll
	}
	n, err := f.file.Read(p)
	f.gauge.Count(n)
	return n, err
}

// Readable waits at most so long until a read would not block, and reports whether that is so.
func (f *GaugedFile) Readable(limit time.Duration) (readable bool) {
	raw, err := f.file.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		fds := [...]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		n := Poll(fds[:], limit) // a signal only ends the wait early
		readable = n > 0 && fds[0].Revents&unix.POLLNVAL == 0
	})
	return readable
}

func (f *GaugedFile) Write(p []byte) (int, error) {
	f.gauge.Count(len(p))
	return f.file.Write(p)
}
