// Package login leads from a host's name to a link with a copy of this very program there, through the user's ssh.
package login

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/link/ssh"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

// linkConfig has room for the streams of 4096 jobs, as many spares, and those that are closing.
var linkConfig = link.Config{MaxStreams: 1 << 14, FlushAfter: time.Nanosecond, Compress: link.CompressNone, HandshakeTimeout: 15 * time.Second}

// CheckHost fails unless name is [USER@]HOST[:PORT].
func CheckHost(name string) error {
	_, err := ssh.Parse(name)
	return err
}

// Config sets up a Caller.
type Config struct {
	Version string
	Log     stream.Log
	// Asking, unless it is nil, is true while ssh has the terminal for its questions.
	Asking *atomic.Bool
}

// A Caller logs in to the hosts of one job.
type Caller struct {
	cfg     Config
	program func() (*program, error)
}

// NewCaller returns a Caller, which must be closed.
func NewCaller(cfg Config) *Caller {
	return &Caller{cfg: cfg, program: sync.OnceValues(readProgram)}
}

// A refusal is a failure after which calling again is pointless or harmful.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == link.ErrRefused }

// Call logs in to a host. Many goroutines may call at once, and ctx bounds only the call. An error is one line, without
// the host's name. It wraps link.ErrRefused if calling again is pointless or harmful.
func (c *Caller) Call(ctx context.Context, host string) (*link.Session, error) {
	target, err := ssh.Parse(host)
	if err != nil {
		return nil, refusal{err}
	}
	return ssh.Persist(ctx, func() (*link.Session, error) {
		argv := target.Command(farCommand, "-oConnectTimeout=10", "-oBatchMode=yes")
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.SysProcAttr = posix.OwnSession()
		conn, err := link.StartCommand("ssh", cmd)
		if err != nil {
			return nil, refusal{err}
		}
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		return c.start(ctx, conn, host, func() {})
	}, func(waited time.Duration) bool { return waited < 5*time.Second })
}

// Close ends the job's logins. The sessions are closed by those who got them.
func (c *Caller) Close(context.Context) {}

// Called reports whether this process was started as the far end of a call.
func Called() bool { return len(os.Args) == 3 && os.Args[1] == "--far-end" }

// Answer opens the far end's session, on stdin and stdout.
func Answer(version string) (*link.Session, error) {
	if wanted := os.Args[2]; wanted != version {
		return nil, fmt.Errorf("this is version %s, and the caller is %s", version, wanted)
	}
	return link.Server(context.Background(), link.Stdio(os.Stdin, os.Stdout), linkConfig)
}
