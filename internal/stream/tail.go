package stream

import (
	"net"
	"path/filepath"
	"strings"
	"sync"

	"shellstreaming/internal/frame"
)

// Tail is the Sink at the end of a pipeline: it returns each mark to its head,
// and drops the rest. Give it a mark only once all before that is safe. Its
// calls may come from several goroutines.
//
// A head that cannot be reached is on another host or dead, and is left to say so itself.
type Tail struct {
	mu    sync.Mutex
	heads map[string]*headLink
	shape string
}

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
	dir, err := RuntimeDir()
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
	t.shape = strings.Join(tools, " | ")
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
	m.Shape = t.shape
	if l.Mark(m) != nil || l.Flush() != nil {
		_ = l.conn.Close()
		t.heads[m.Head] = nil
	}
	return nil
}

// Flush implements Sink.
func (t *Tail) Flush() error { return nil }

// End implements Sink. After a failed end, the heads see the tail go away.
func (t *Tail) End(e frame.End) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, l := range t.heads {
		if l == nil {
			continue
		}
		if e.Status != frame.Failed {
			_ = l.End(e)
		}
		_ = l.conn.Close()
		t.heads[name] = nil
	}
	return nil
}
