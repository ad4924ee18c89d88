// Package login leads from a host's name to a link with a copy of this very program there, through the user's ssh.
//
//	login.go     the two ends, and how calls make room for each other
//	call.go      one login: its time limits, its questions, and what its failure means
//	process.go   an ssh with a terminal of its own
//	terminal.go  the user's terminal, on which one login at a time asks its questions
//	start.go     talks to start.sh, which finds or receives the program on the far host
//	program.go   the running program, and its hashes
package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/link/ssh"
	"shellstreaming/internal/stream"
	"shellstreaming/internal/sys/posix"
)

const (
	// farFlag starts the far end. The caller's version follows it.
	farFlag = "--far-end"
	// maxLogins is under the 10 at which sshd starts to hang up by default, since all may go through one jump host.
	maxLogins = 8
	// headStart is about the CPU time of a key exchange. Logins that share the cores all finish late, so on a small
	// machine the first hosts begin this much sooner than the rest, and the work begins with them.
	headStart = 80 * time.Millisecond
	// busyPatience is how long an sshd that hangs up at once is taken to be busy, and not down.
	busyPatience = 5 * time.Second
)

var linkConfig = link.Config{
	MaxStreams:       1 << 14,         // for 4096 jobs, as many spares, and those that are closing
	FlushAfter:       time.Nanosecond, // a job waits for each small message
	HandshakeTimeout: silence,
}

// CheckHost fails unless name is [USER@]HOST[:PORT].
func CheckHost(name string) error {
	_, err := ssh.Parse(name)
	return err
}

// Config sets up a Caller.
type Config struct {
	Version string
	Log     stream.Log
	// Asking, unless it is nil, is true while a login has the terminal for its questions.
	Asking *atomic.Bool
}

// A Caller logs in to the hosts of one job.
type Caller struct {
	cfg      Config
	program  func() (*program, error)
	terminal *terminal
	slots    chan struct{} // holds a token for each login that is under way

	// ctx ends all logins, even one that has asked a question.
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// first has a channel for each host, which is closed when the first call to it will ask no more.
	first map[string]chan struct{}
	calls map[*call]struct{}
}

// NewCaller returns a Caller, which must be closed.
func NewCaller(cfg Config) *Caller {
	c := &Caller{
		cfg: cfg, program: sync.OnceValues(readProgram), terminal: newTerminal(cfg.Asking),
		slots: make(chan struct{}, maxLogins), first: map[string]chan struct{}{}, calls: map[*call]struct{}{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// A refusal is a failure after which calling again is pointless or harmful.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == link.ErrRefused }

// Call logs in to a host. Many goroutines may call at once, and ctx bounds only the call. An error is one line, without
// the host's name. It wraps link.ErrRefused if calling again is pointless or harmful.
//
// A call that has asked a question returns only when the first calls to the other hosts have asked theirs. Otherwise a
// short job could end between two questions, and the user would type the next password into the shell.
func (c *Caller) Call(ctx context.Context, host string) (*link.Session, error) {
	target, err := ssh.Parse(host)
	if err != nil {
		return nil, refusal{err}
	}
	k := c.newCall(host, target)
	defer k.abandon()
	defer context.AfterFunc(ctx, k.abandon)()
	go func() {
		defer c.forget(k)
		k.run()
	}()
	select {
	case r := <-k.result:
		return r.session, r.err
	case <-k.wanted.Done():
		return nil, cmp.Or(context.Cause(ctx), context.Canceled)
	}
}

func (c *Caller) newCall(host string, target ssh.Target) *call {
	settled := make(chan struct{})
	k := &call{
		Caller: c, host: host, target: target, settle: sync.OnceFunc(func() { close(settled) }),
		result: make(chan result), ended: make(chan struct{}),
	}
	k.wanted, k.abandon = context.WithCancel(c.ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[k] = struct{}{}
	if c.first[host] == nil {
		c.first[host] = settled
		k.yields = len(c.first) > max(runtime.NumCPU()/2, 1)
	}
	return k
}

func (c *Caller) forget(k *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, k)
	close(k.ended)
}

// awaitFirstCalls waits until no first call to a host will ask anything more, or ctx is done.
func (c *Caller) awaitFirstCalls(ctx context.Context) {
	c.mu.Lock()
	first := slices.Collect(maps.Values(c.first))
	c.mu.Unlock()
	for _, settled := range first {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
}

// Close ends the logins that are under way. It lets one finish whose question is on the screen, unless ctx is done.
// A session is closed by whoever got it.
func (c *Caller) Close(ctx context.Context) {
	defer c.cancel()
	defer context.AfterFunc(ctx, c.cancel)()
	c.mu.Lock()
	calls := slices.Collect(maps.Keys(c.calls))
	c.mu.Unlock()
	for _, k := range calls {
		k.abandon()
	}
	for _, k := range calls {
		<-k.ended
	}
}

// Called reports whether this process was started as the far end of a call.
func Called() bool { return len(os.Args) == 3 && os.Args[1] == farFlag }

// Answer opens the far end's session, on stdin and stdout.
func Answer(version string) (*link.Session, error) {
	if wanted := os.Args[2]; wanted != version {
		return nil, fmt.Errorf("this is version %s, and the caller is %s", version, wanted)
	}
	if _, err := posix.TerminalMode(os.Stdin); err == nil {
		return nil, errors.New(farFlag + " is what --hosts runs on a far host")
	}
	markUsed()
	conn, err := link.Stdio()
	if err != nil {
		return nil, err
	}
	return link.Server(context.Background(), conn, linkConfig)
}
