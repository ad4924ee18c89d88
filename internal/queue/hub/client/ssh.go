package client

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/link/ssh"
	"shellstreaming/internal/sys/posix"
)

const (
	// loginTimeout leaves time to type a password.
	loginTimeout = 2 * time.Minute
	// busyPatience is how long a client keeps calling an sshd that hangs up at once.
	busyPatience = time.Minute
)

func (c *Client) dialSSH(ctx context.Context) (*link.Session, error) {
	target, err := ssh.Parse(c.address.Host)
	if err != nil {
		return nil, fatal{err}
	}
	dial := func() (*link.Session, error) { return attach(ctx, target) }
	if c.reached.Load() {
		s, err := dial()
		if err != nil {
			return nil, errors.New(err.Error()) // the hub may be on its way back, so this is no refusal
		}
		return s, nil
	}
	s, err := ssh.Persist(ctx, dial, func(waited time.Duration) bool {
		if waited > startPatience {
			c.reportTrouble("sshd keeps hanging up; waiting for " + c.name())
		}
		return waited < busyPatience
	})
	if err != nil && ctx.Err() == nil {
		// Do not retry: ss-hub attach has already waited for a hub, and ssh would ask for the password again.
		return nil, fatal{fmt.Errorf("cannot reach %s: %w", c.name(), err)}
	}
	return s, err
}

// attach logs in once, and opens a session with the target's hub.
func attach(ctx context.Context, target ssh.Target) (*link.Session, error) {
	argv := target.Command("ss-hub attach")
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, err
	}
	// ssh ignores Ctrl-C, which reaches the whole foreground group, because a tool needs its link to finish its work.
	// A separate process group would do that too, but would keep ssh from asking for a password.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `trap '' INT TERM; exec "$@"`, "sh"}, argv...)...)
	conn, err := link.StartCommand(argv[0], cmd)
	if err != nil {
		return nil, err
	}
	s, err := conn.Dial(ctx, link.Config{MaxStreams: MaxStreams, HandshakeTimeout: loginTimeout})
	if exit, ok := errors.AsType[*link.ExitError](err); ok && (exit.Status == posix.CannotRun || exit.Status == posix.NotFound) {
		return nil, fmt.Errorf("%s: %s; install ss-hub on that host, in the PATH that ssh commands get", argv[0], exit.Stderr)
	}
	return s, err
}
