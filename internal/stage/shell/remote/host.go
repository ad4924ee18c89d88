package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"shellstreaming/internal/link"
	"shellstreaming/internal/stage/shell/child"
	"shellstreaming/internal/stage/shell/protocol"
	"shellstreaming/internal/sys/chans"
)

// closePatience is how long Close waits for a far end that says nothing. That is more than it needs to end its processes.
const closePatience = 4 * time.Second

// Host is the child.Host at the other end of a link.
type Host struct {
	// Jobs is the most that it is to run at once.
	Jobs int
	// Life ends when the host is lost or closed. Its cause says why.
	Life context.Context

	config   child.Config
	options  protocol.Options
	session  *link.Session
	control  *channel
	end      context.CancelCauseFunc
	finished atomic.Bool
	// relaying says that a message of the commands is being written, which may take any time. relayed is closed after the last.
	relaying atomic.Bool
	relayed  chan struct{}
}

// Open has the far end of session prepare to run a command, and waits for that until ctx ends. env is the variables to pass,
// each as NAME=VALUE. A MaxJobs of 0 stands for the host's cores. The Host owns session, which is closed on failure.
func Open(ctx context.Context, session *link.Session, o protocol.Options, c child.Config, env []string) (*Host, error) {
	h := &Host{config: c, session: session, options: o, relayed: make(chan struct{})}
	h.Life, h.end = context.WithCancelCause(context.Background())
	stop := context.AfterFunc(ctx, func() { _ = session.Close() })
	err := h.agree(newJob(o, c, env))
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		h.end(err)
		_ = session.Close()
		return nil, err
	}
	go h.relayStderr()
	return h, nil
}

func (h *Host) agree(j Job) (err error) {
	h.control, err = request(h, kindJob, j)
	if err != nil {
		return context.Cause(h.Life)
	}
	o, err := h.control.readOutcome()
	if err != nil {
		return err
	}
	h.Jobs = max(o.Jobs, 1)
	return o.err("")
}

// request opens a stream, and sends v as its first message.
func request[T any](h *Host, k kind, v T) (*channel, error) {
	return h.open(func(c *channel) error { return sendValue(c, k, v) })
}

// open opens a stream, and has begin send its first message.
func (h *Host) open(begin func(*channel) error) (*channel, error) {
	st, err := h.session.Open()
	if err != nil {
		return nil, h.lose(err)
	}
	c := &channel{ReadWriteCloser: st}
	if err := begin(c); err != nil {
		_ = c.Close()
		return nil, h.lose(err)
	}
	return c, nil
}

// lose gives up on the host because a stream has failed, and returns the error for the work that was under way.
func (h *Host) lose(cause error) error {
	if down := h.session.Err(); down != nil {
		cause = shorten(down)
	}
	h.end(cause)
	return fmt.Errorf("%s was %w: %w", h.config.Name, child.ErrLost, context.Cause(h.Life))
}

// shorten returns the part of a session's error that tells the user something.
func shorten(down error) error {
	if exit, ok := errors.AsType[*link.ExitError](down); ok && exit.Stderr != "" {
		return errors.New(strings.TrimSuffix(exit.Stderr, "."))
	}
	return errors.New(strings.TrimPrefix(down.Error(), link.ErrDown.Error()+": "))
}

// relayStderr passes on the messages of the commands. Since it always reads, it also notices when an idle host is lost.
func (h *Host) relayStderr() {
	defer close(h.relayed)
	from, buf := &textReader{channel: h.control}, make([]byte, stderrChunk)
	for {
		// A message is written in one piece, so that the lines of two hosts do not mix.
		n, err := from.Read(buf)
		if err == nil && from.left > 0 {
			var more int
			more, err = io.ReadFull(from, buf[n:min(len(buf), n+from.left)])
			n += more
		}
		h.relaying.Store(true)
		_, _ = h.config.Stderr.Write(buf[:n])
		h.relaying.Store(false)
		if err != nil {
			_ = h.lose(err)
			return
		}
	}
}

// Start implements child.Host. It does not wait for the far end.
func (h *Host) Start(run child.Run) (child.Process, error) {
	p := &process{host: h, separateInput: run.SeparateInput, changed: make(chan struct{})}
	p.inputClosed = !h.options.UsesStdin()
	p.bell, _ = run.Bell.(bell)
	var err error
	p.channel, err = h.open(func(c *channel) error { return c.sendStart(run) })
	if err != nil {
		return nil, err
	}
	h.config.Runs.Add(1)
	go p.listen()
	return p, nil
}

// Finish implements child.Host.
func (h *Host) Finish() { h.finished.Store(true) }

// Close implements child.Host. It returns once the far end has ended all its processes, unless that cannot be heard.
func (h *Host) Close() {
	if h.Life.Err() == nil && sendValue(h.control, kindClose, h.finished.Load()) == nil {
		for waiting := true; waiting; {
			select {
			case <-h.relayed:
				waiting = false
			case <-time.After(closePatience):
				waiting = h.relaying.Load()
			}
		}
	}
	h.end(child.ErrClosed)
	_ = h.session.Close()
}

// bell is the child.Bell of a far host.
type bell chan struct{}

// NewBell implements child.Host.
func (h *Host) NewBell() (child.Bell, error) { return make(bell, 1), nil }

func (b bell) Ring()  { chans.Notify(b) }
func (b bell) Wait()  { <-b }
func (b bell) Close() {}
