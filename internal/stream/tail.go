package stream

import (
	"net"
	"path/filepath"
	"strings"
	"sync"

	"shellstreaming/internal/sys/rundir"

	"shellstreaming/internal/frame"
)

// Tail is the Sink at the end of a pipeline: it returns each mark to its head,
// and drops the rest. Give it a mark only once all before that is safe. Its
// calls may come from several goroutines.
//
// A head that cannot be reached is on another host or dead, and is left to say so itself.
type Tail struct {
	mu       sync.Mutex
	heads    map[string]*headLink
	pipeline string
	// listeners are the goroutines of OnStored.
	listeners sync.WaitGroup
}

// OutboxKey names the note in which a tail keeps the batches that wait for their checkpoint.
const OutboxKey = "outbox"

type headLink struct {
	conn net.Conn
	*Encoder
}

// link returns the connection to a head, or nil.
func (t *Tail) link(name string) *headLink {
	if l, tried := t.heads[name]; tried {
		return l
	}
	if t.heads == nil {
		t.heads = map[string]*headLink{}
	}
	t.heads[name] = nil
	// The name comes from the stream, so it must not lead out of the folder, or to a hub.
	if !strings.HasPrefix(name, "head-") || strings.Contains(name, "/") {
		return nil
	}
	dir, err := rundir.RuntimeDir()
	if err != nil {
		return nil
	}
	conn, err := net.Dial("unix", filepath.Join(dir, name))
	if err != nil {
		return nil
	}
	t.heads[name] = &headLink{conn, NewEncoder(conn)}
	_ = t.heads[name].Flush()
	return t.heads[name]
}

// Header implements Sink.
func (t *Tail) Header(h *frame.Header) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	tools := make([]string, len(h.Stages))
	for i, s := range h.Stages {
		tools[i] = s.Tool
	}
	t.pipeline = strings.Join(tools, " | ")
	for _, name := range h.Heads {
		t.link(name)
	}
	return nil
}

// Batch implements Sink.
func (t *Tail) Batch(*frame.Batch) error { return nil }

// Mark implements Sink.
func (t *Tail) Mark(m *Mark) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.link(m.Head)
	if l == nil {
		CloseNotes(m.Notes)
		return nil
	}
	m.Pipeline = t.pipeline
	if l.Mark(m) != nil || l.Flush() != nil {
		_ = l.conn.Close()
		t.heads[m.Head] = nil
	}
	return nil
}

// OnStored has stored called, from a goroutine of its own, with the number of each
// checkpoint that the head stores. The head says so if its start mark returns with Outbox set.
func (t *Tail) OnStored(head string, stored func(seq uint64)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.link(head)
	if l == nil {
		return
	}
	t.listeners.Go(func() {
		r := frame.NewReader(l.conn)
		if r.Start() != nil {
			return
		}
		for {
			f, err := r.Next()
			if err != nil {
				return
			}
			if m, err := frame.Decode[frame.Mark](f); err == nil {
				stored(m.Stored)
			}
		}
	})
}

// Ask asks a head for a checkpoint.
func (t *Tail) Ask(head string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if l := t.link(head); l != nil {
		_ = l.do(func() error { return l.w.Write(frame.KindAsk) })
		_ = l.Flush()
	}
}

// Flush implements Sink.
func (t *Tail) Flush() error { return nil }

// End implements Sink. After a failed end, the heads hear why, and see the tail go away.
func (t *Tail) End(e frame.End) error {
	defer t.listeners.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, l := range t.heads {
		if l == nil {
			continue
		}
		if e.Status == frame.Failed {
			l.tell(e)
		} else {
			_ = l.End(e)
		}
		_ = l.conn.Close()
		t.heads[name] = nil
	}
	return nil
}

// tell passes a failed end to the head. One that cannot be told finds out that its pipeline has gone.
func (l *headLink) tell(end frame.End) {
	_ = l.do(func() error { return frame.WriteJSON(l.w, frame.KindFailure, end) })
	_ = l.Flush()
}
