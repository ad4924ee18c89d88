package stream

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
	"syscall"
	"time"

	"shellstreaming/internal/sys/posix"
	"shellstreaming/internal/sys/rundir"

	"shellstreaming/internal/frame"
)

// Head sends marks down a stream, and gathers them again from all its tails.
// Put its Name in the header's Heads.
type Head struct {
	Name string
	// Whole, if set before the first mark, asks for no notes in pieces.
	Whole bool

	listener net.Listener
	ready    chan struct{}
	wg       sync.WaitGroup

	mu       sync.Mutex
	conns    []net.Conn
	seq      uint64
	open     map[uint64]*gathering
	returned []*Mark
	failures []frame.End
	gone     int // connections that have ended
	unstored unstored
	tails    int // tails that have connected
	replies  int // marks that they have returned
	// outboxes are the tails that wait to hear which checkpoint is stored.
	outboxes []*Encoder
	asked    bool
	// begged holds what stages with idle jobs have lately said.
	begged map[HeldMarks]bool
	err    error
}

// gathering is a mark that some tails have returned.
type gathering struct {
	mark      Mark
	branches  map[frame.Branch]bool
	pipelines []string
}

// Listen returns a new Head. Close it.
func Listen() (*Head, error) {
	dir, err := rundir.RuntimeDir()
	if err != nil {
		return nil, err
	}
	sweep(dir)
	h := &Head{
		Name:  fmt.Sprintf("head-%d-%.8s", os.Getpid(), frame.NewID()),
		ready: make(chan struct{}, 1),
		open:  map[uint64]*gathering{},

		begged: map[HeldMarks]bool{},
	}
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
	h.err = errShut
	for _, c := range h.conns {
		_ = c.Close()
	}
	h.mu.Unlock()
	h.wg.Wait()
	CloseNotes(h.unstored.notes)
}

// Send numbers m and passes it to to. It does not flush.
func (h *Head) Send(to Sink, m *Mark) (seq uint64, err error) {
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

// Take returns, in order, the marks that every tail has returned since it was
// last called. Each holds all the stages' notes; those still Given found no
// taker. Its error is posix.ErrReaderGone if a tail went away before the end.
func (h *Head) Take() ([]*Mark, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	marks := h.returned
	h.returned = nil
	if len(marks) > 0 {
		if h.err != nil {
			h.wake()
		}
		return marks, nil
	}
	return nil, h.err
}

// Asked reports whether a tail has asked for a checkpoint since it was last called.
func (h *Head) Asked() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	asked := h.asked
	h.asked = false
	return asked
}

// Stored tells the tails that have an outbox that the checkpoint seq is stored.
// A later mark could say so too, but would have to wait behind slow commands.
func (h *Head) Stored(seq uint64) {
	h.mu.Lock()
	outboxes := h.outboxes
	h.mu.Unlock()
	for _, to := range outboxes {
		// A tail that has gone shows where its connection is read.
		_ = to.Mark(&Mark{Mark: frame.Mark{Stored: seq}})
		_ = to.Flush()
	}
}

// Start sends the start mark with the notes of the last run, flushes, and waits
// for the mark to return: store its notes before any record is sent. Its Only then
// lists the branches whose output cannot be taken back. If no tail is heard from,
// it says so, with cure. It returns nil if the stage is stopped meanwhile.
func (h *Head) Start(ctx context.Context, to Sink, notes []Note, stop <-chan struct{}, warn func(string), cure string) (*Mark, error) {
	for i := range notes {
		notes[i].Given = true
	}
	if _, err := h.Send(to, &Mark{Mark: frame.Mark{Checkpoint: true, Start: true}, Notes: notes}); err != nil {
		return nil, err
	}
	if err := to.Flush(); err != nil {
		return nil, err
	}
	patience := time.After(5 * time.Second)
	for {
		select {
		case <-h.ready:
			if marks, err := h.Take(); err != nil {
				return nil, err
			} else if len(marks) > 0 {
				return marks[0], nil
			}
		case <-patience:
			if !h.awaitsTail() {
				warn("waiting: no tool on this host has answered from the end of this pipeline; " + cure)
			}
		case <-stop:
			return nil, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// awaitsTail reports whether a tail has connected, and has yet to return the first mark.
func (h *Head) awaitsTail() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tails > h.replies
}

func (h *Head) wake() {
	select {
	case h.ready <- struct{}{}:
	default:
	}
}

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
				h.wake()
			}
		})
	}
}

func (h *Head) serve(conn net.Conn) error {
	r := frame.NewReader(conn)
	if r.Start() != nil {
		return nil //nolint:nilerr // not a tail, but a sweep
	}
	h.mu.Lock()
	h.tails++
	h.mu.Unlock()
	var notes []Note
	// A stage that only begs is no tail, and may go at any time.
	gone := posix.ErrReaderGone
	for {
		f, err := r.Next()
		if err != nil {
			return gone
		}
		switch f.Kind {
		case frame.KindIdle:
			gone, err = nil, h.hearBeggar(f)
		case frame.KindEnd:
			return nil
		case frame.KindAsk:
			h.mu.Lock()
			h.asked = true
			h.mu.Unlock()
			h.wake()
		case frame.KindFailure:
			err = h.hearFailure(f)
		case frame.KindNote:
			notes, err = AppendNote(notes, f)
		case frame.KindMark:
			var m *frame.Mark
			m, err = frame.Decode[frame.Mark](f)
			if err == nil {
				h.gather(conn, m, notes)
				notes = nil
			}
		}
		if err != nil {
			return err
		}
	}
}

// gather takes a mark from one tail. Each tail returns marks in order, so they complete in order.
func (h *Head) gather(tail net.Conn, m *frame.Mark, notes []Note) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replies++
	g := h.open[m.Seq]
	if g == nil {
		CloseNotes(notes)
		return
	}
	g.mark.Notes = append(g.mark.Notes, g.mark.withoutDeadWindows(notes)...)
	g.mark.Declined = g.mark.Declined || m.Declined
	// An older tool on the way drops the field, and would drop that of a piece too.
	h.Whole = h.Whole || g.mark.Pieces && !m.Pieces
	g.mark.Width = max(g.mark.Width, m.Width)
	g.mark.Cost = max(g.mark.Cost, m.Cost)
	if m.Start && (m.Final || m.Outbox) {
		g.mark.Final, g.mark.Outbox = g.mark.Final || m.Final, g.mark.Outbox || m.Outbox
		g.mark.Only = append(g.mark.Only, m.Branch)
	}
	if m.Start && m.Outbox {
		h.outboxes = append(h.outboxes, NewEncoder(tail))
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
	h.wake()
}

// cover notes that a branch has returned the mark, and reports whether all now have.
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

// hearFailure takes what tell has sent.
func (h *Head) hearFailure(f frame.Frame) error {
	end, err := frame.Decode[frame.End](f)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failures = append(h.failures, *end)
	return nil
}

// Failure returns the failed end that best explains why the pipeline has gone. It
// waits a little for tails that have yet to see that end. It is zero if nobody has told.
func (h *Head) Failure() frame.End {
	for deadline := time.Now().Add(tellingPatience); ; time.Sleep(5 * time.Millisecond) {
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

// tellingPatience is how long a stage that has failed waits for a head to hear why.
const tellingPatience = 2 * time.Second
