package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/chans"
	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/rundir"
)

// Head sends marks down a stream, and gathers them again from all its tails. Put its Name in the header's Heads.
type Head struct {
	Name string
	// Whole, if set before the first mark, asks for whole notes and never for pieces.
	Whole bool
	// Idle, if set before Start, tells the stages that this run has nothing new to send.
	Idle bool

	listener net.Listener
	ready    chan struct{}
	wg       sync.WaitGroup
	asked    atomic.Bool // a tail has asked for a checkpoint
	ended    atomic.Bool // a tail has had the end of its stream
	// unanswered is the number of tails that have connected, less the number of marks that they have returned.
	unanswered atomic.Int64

	mu       sync.Mutex
	conns    []net.Conn
	gone     int // connections that have ended
	seq      uint64
	open     map[uint64]*gathering
	returned []*Mark
	unstored unstored
	outboxes []*link            // tails that wait to hear which checkpoint is stored
	idle     map[HeldMarks]bool // the latest reports of stages with idle jobs
	failures []frame.End
	err      error
}

// gathering is a mark that has yet to return from some of the tails.
type gathering struct {
	mark      Mark
	branches  map[frame.Branch]bool
	pipelines []string
}

// Target is the part of a stream's sink that a Head sends marks to.
type Target interface {
	Mark(m *Mark) error
	Flush() error
}

// Listen returns a new Head. Close it.
func Listen() (*Head, error) {
	dir, err := rundir.Path()
	if err != nil {
		return nil, err
	}
	sweep(dir)
	h := &Head{ready: make(chan struct{}, 1), open: map[uint64]*gathering{}, idle: map[HeldMarks]bool{}}
	h.Name = fmt.Sprintf("head-%d-%.8s", os.Getpid(), frame.NewID())
	h.listener, err = net.Listen("unix", filepath.Join(dir, h.Name))
	if err != nil {
		return nil, err
	}
	h.wg.Go(h.accept)
	return h, nil
}

// sweep removes the sockets of heads that were killed.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		var pid int
		if _, err := fmt.Sscanf(e.Name(), "head-%d-", &pid); err != nil || syscall.Kill(pid, 0) == nil {
			continue
		}
		// The process may be alive in another container.
		path := filepath.Join(dir, e.Name())
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path)
		}
	}
}

// Close stops listening.
func (h *Head) Close() {
	_ = h.listener.Close()
	h.mu.Lock()
	h.err = net.ErrClosed
	for _, c := range h.conns {
		_ = c.Close()
	}
	h.mu.Unlock()
	h.wg.Wait()
	CloseNotes(h.unstored.notes)
}

// Send gives m the next number and passes it on. It does not flush.
func (h *Head) Send(to Target, m *Mark) (seq uint64, err error) {
	h.mu.Lock()
	h.seq++
	seq, m.Head, m.Seq = h.seq, h.Name, h.seq
	// The notes of a closing checkpoint may be stored again under other keys, so they must stand alone.
	m.Pieces = m.Checkpoint && !m.Loose && !m.Closing && !h.Whole
	h.open[seq] = &gathering{mark: Mark{Mark: m.Mark}, branches: map[frame.Branch]bool{}}
	h.mu.Unlock()
	return seq, to.Mark(m)
}

// Ready gets a value when Take may have something new.
func (h *Head) Ready() <-chan struct{} { return h.ready }

// Take returns, in order, the marks that every tail has returned since the last call. Each holds the notes of all
// stages; a note that is still Given found no stage to take it. The error is [posix.ErrReaderGone] if a tail went
// away before the end.
func (h *Head) Take() ([]*Mark, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.returned) == 0 {
		return nil, h.err
	}
	if h.err != nil {
		chans.Notify(h.ready) // the next call returns the error
	}
	marks := h.returned
	h.returned = nil
	return marks, nil
}

// Asked reports whether a tail has asked for a checkpoint since the last call.
func (h *Head) Asked() bool { return h.asked.Swap(false) }

// TailEnded reports whether a tail has had the end of its stream, and so will return no more marks.
func (h *Head) TailEnded() bool { return h.ended.Load() }

// Stored tells the tails that have an outbox that the checkpoint seq is stored.
// A later mark could say so too, but would have to wait behind slow commands.
func (h *Head) Stored(seq uint64) {
	h.mu.Lock()
	outboxes := h.outboxes
	h.mu.Unlock()
	for _, tail := range outboxes {
		sendJSON(tail, frame.KindMark, frame.Mark{Stored: seq})
	}
}

// Start sends the start mark with the notes of the last run, and waits for it to return. The caller must store the
// notes of the returned mark before it sends any record, so that the length of a file is stored before the file is
// first written. The mark's Only lists the branches whose output cannot be taken back. If no tail connects, Start
// warns of that, and adds cure. It returns nil if stop is closed first.
func (h *Head) Start(ctx context.Context, to Target, notes []Note, stop <-chan struct{}, warn func(string), cure string) (*Mark, error) {
	for i := range notes {
		notes[i].Given = true
	}
	if _, err := h.Send(to, &Mark{Mark: frame.Mark{Checkpoint: true, Start: true, Idle: h.Idle}, Notes: notes}); err != nil {
		return nil, err
	}
	if err := to.Flush(); err != nil {
		return nil, err
	}
	patience := time.After(5 * time.Second)
	for {
		select {
		case <-h.ready:
			marks, err := h.Take()
			if err != nil {
				return nil, err
			}
			if len(marks) > 0 {
				return marks[0], nil
			}
		case <-patience:
			if !h.AwaitsTail() {
				warn("waiting: no tool on this host has answered from the end of this pipeline; " + cure)
			}
		case <-stop:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// AwaitsTail reports whether a tail has connected, and has yet to return the first mark.
func (h *Head) AwaitsTail() bool { return h.unanswered.Load() > 0 }

func (h *Head) accept() {
	for {
		conn, err := h.listener.Accept()
		if err != nil {
			return
		}
		h.mu.Lock()
		h.conns = append(h.conns, conn)
		if h.err != nil {
			_ = conn.Close()
		}
		h.mu.Unlock()
		h.wg.Go(func() {
			err := h.serve(conn)
			_ = conn.Close()
			h.mu.Lock()
			defer h.mu.Unlock()
			h.gone++
			if err != nil && h.err == nil {
				h.err = err
				chans.Notify(h.ready)
			}
		})
	}
}

func (h *Head) serve(conn net.Conn) error {
	r := frame.NewReader(conn)
	defer r.Release()
	if r.Start() != nil {
		return nil //nolint:nilerr // the sweep of another head connects, and sends nothing
	}
	h.unanswered.Add(1)
	var notes []Note
	// A stage that reports idle jobs is no tail, and may go at any time.
	gone := posix.ErrReaderGone
	for {
		f, err := r.Next()
		if err != nil {
			return gone
		}
		switch f.Kind {
		case frame.KindIdle:
			gone, err = nil, hear(h, f, h.addIdle)
		case frame.KindEnd:
			h.ended.Store(true)
			chans.Notify(h.ready)
			return nil
		case frame.KindAsk:
			h.asked.Store(true)
			chans.Notify(h.ready)
		case frame.KindFailure:
			err = hear(h, f, func(e frame.End) { h.failures = append(h.failures, e) })
		case frame.KindNote:
			notes, err = AppendNote(notes, f)
		case frame.KindMark:
			err = hear(h, f, func(m frame.Mark) { h.gather(conn, m, notes) })
			notes = nil
		}
		if err != nil {
			return err
		}
	}
}

// hear decodes a frame that a stage has sent, and passes it to take under the head's lock.
func hear[T any](h *Head, f frame.Frame, take func(T)) error {
	v, err := frame.Decode[T](f)
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		take(*v)
	}
	return err
}

// gather takes a mark from one tail. Each tail returns marks in order, so they complete in order.
func (h *Head) gather(tail net.Conn, m frame.Mark, notes []Note) {
	h.unanswered.Add(-1)
	g := h.open[m.Seq]
	if g == nil {
		CloseNotes(notes)
		return
	}
	for _, n := range notes {
		if n.DeadWindow() == 0 {
			g.mark.Notes = append(g.mark.Notes, n)
		} else {
			g.mark.DeadWindows = append(g.mark.DeadWindows, n)
		}
	}
	g.mark.Declined, g.mark.Failed = g.mark.Declined || m.Declined, g.mark.Failed || m.Failed
	// An older tool on the way has dropped Pieces from the mark, and would also drop At from a note.
	h.Whole = h.Whole || g.mark.Pieces && !m.Pieces
	g.mark.Width = max(g.mark.Width, m.Width)
	g.mark.Cost = max(g.mark.Cost, m.Cost)
	if m.Start && (m.Final || m.Outbox) {
		g.mark.Final, g.mark.Outbox = g.mark.Final || m.Final, g.mark.Outbox || m.Outbox
		g.mark.Only = append(g.mark.Only, m.Branch)
	}
	if m.Start && m.Outbox {
		h.outboxes = append(h.outboxes, newLink(tail))
	}
	g.pipelines = append(g.pipelines, strings.TrimSpace(string(m.Branch)+" "+m.Pipeline))
	if !g.cover(m.Branch) {
		return
	}
	slices.Sort(g.pipelines)
	g.mark.Pipeline = strings.Join(g.pipelines, "; ")
	delete(h.open, m.Seq)
	h.err = cmp.Or(h.err, h.unstored.pass(&g.mark))
	h.returned = append(h.returned, &g.mark)
	chans.Notify(h.ready)
}

// cover records that a branch has returned the mark, and reports whether all now have.
func (g *gathering) cover(b frame.Branch) bool {
	for b != "" {
		g.branches[b] = true
		parent, n := b.Parent()
		if len(g.branches) < n {
			return false
		}
		for i := range n {
			if !g.branches[parent.Fork(i, n)] {
				return false
			}
		}
		b = parent
	}
	return true
}

// Failure returns the failed end that best explains why the pipeline has gone, or a zero End if no stage has
// reported one. It waits a little for tails that the end has yet to reach.
func (h *Head) Failure() frame.End {
	for deadline := time.Now().Add(reportPatience); ; time.Sleep(5 * time.Millisecond) {
		h.mu.Lock()
		failures, silent := h.failures, h.gone == len(h.conns)
		h.mu.Unlock()
		if i := slices.IndexFunc(failures, func(e frame.End) bool { return e.Blame != nil }); i >= 0 {
			return failures[i]
		}
		if !silent && time.Now().Before(deadline) {
			continue
		}
		if len(failures) == 0 {
			return frame.End{}
		}
		return failures[0]
	}
}
