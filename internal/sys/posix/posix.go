// Package posix handles scripts, exit statuses and pipes in the way that a shell does.
package posix

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// The exit statuses that a shell gives a meaning.
const (
	CannotRun  = 126
	NotFound   = 127
	Signalled  = 128 // plus the signal's number
	BrokenPipe = Signalled + int(syscall.SIGPIPE)
)

// Status returns what $? would be after a process has ended with w.
func Status(w syscall.WaitStatus) int {
	if w.Signaled() {
		return Signalled + int(w.Signal())
	}
	return w.ExitStatus()
}

// Shell returns the command line that runs script.
func Shell(script string) []string {
	if bash, err := exec.LookPath("bash"); err == nil {
		// Without --norc, a bash that finds itself under sshd reads ~/.bashrc, whose output would pass for the script's.
		return []string{bash, "--norc", "-o", "pipefail", "-c", script}
	}
	return []string{"sh", "-c", script}
}

// LazyFile opens its file at the first read, since opening a FIFO waits for a writer.
type LazyFile struct {
	Path string
	// PipeSize, unless it is 0, is the size to which a pipe grows while much data goes through it; see [Gauge].
	PipeSize int
	// File is nil until the first read, unless the caller has set it.
	File *os.File

	gauged *GaugedFile
}

// Open opens the file now, unless it is open.
func (f *LazyFile) Open() (err error) {
	if f.File == nil {
		f.File, err = os.Open(f.Path)
	}
	return err
}

func (f *LazyFile) Read(p []byte) (int, error) {
	if err := f.Open(); err != nil {
		return 0, err
	}
	if f.gauged == nil {
		f.gauged = Gauged(f.File, f.PipeSize)
	}
	return f.gauged.Read(p)
}

// Readable is that of [GaugedFile], for a file that has been read.
func (f *LazyFile) Readable(limit time.Duration) bool { return f.gauged.Readable(limit) }

// Reason returns err without its system call and path, for a message that names the file in its own way.
func Reason(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ErrReaderGone says that the program which read the tool's output has exited.
var ErrReaderGone = errors.New("the reader of its output has gone")

// WriteError turns a broken pipe into ErrReaderGone.
func WriteError(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return ErrReaderGone
	}
	return err
}

// FunctionVariable returns the name of the variable in which bash exports a function.
func FunctionVariable(function string) string { return "BASH_FUNC_" + function + "%%" }
