package checkpoint

import (
	"cmp"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/sys/rundir"
)

// Tail is the sink at the end of a pipeline: it returns each mark to its head, and drops the rest of the stream.
// Give it a mark only once all that came before the mark is safe. Its calls may come from several goroutines.
//
// A Tail returns no errors. A head that it cannot reach is dead or on another host, and then complains itself.
type Tail struct {
	mu       sync.Mutex
	heads    links
	pipeline string
	// listeners are the goroutines of OnStored.
	listeners sync.WaitGroup
}

// OutboxKey names the note in which a tail keeps the batches that wait for their checkpoint.
const OutboxKey = "outbox"

// Header connects to the heads that h names.
func (t *Tail) Header(h *frame.Header) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	tools := make([]string, len(h.Stages))
	for i, s := range h.Stages {
		tools[i] = s.Tool
	}
	t.pipeline = strings.Join(tools, " | ")
	for _, name := range h.Heads {
		t.heads.to(name)
	}
	return nil
}

// Batch does nothing.
func (t *Tail) Batch(*frame.Batch) error { return nil }

// Flush does nothing.
func (t *Tail) Flush() error { return nil }

// Mark returns m to its head.
func (t *Tail) Mark(m *Mark) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer CloseNotes(m.Notes)
	m.Pipeline = t.pipeline
	if t.heads.to(m.Head).send(func(w *frame.Writer) error { return WriteMark(w, m) }) != nil {
		t.heads.close(m.Head)
	}
	return nil
}

// OnStored calls stored, from a goroutine of its own, with the number of each checkpoint that the head stores.
// The head sends those numbers only if the start mark returns to it with Outbox set.
func (t *Tail) OnStored(head string, stored func(seq uint64)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.heads.to(head)
	if l == nil {
		return
	}
	t.listeners.Go(func() {
		r := frame.NewReader(l.conn)
		if r.Start() != nil {
			return
		}
		for f, err := r.Next(); err == nil; f, err = r.Next() {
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
	_ = t.heads.to(head).send(func(w *frame.Writer) error { return w.Write(frame.KindAsk) })
}

// End passes e to the heads, and hangs up. A failed end is sent as a report and not as an end, so that the heads
// learn the reason and also see that the tail has gone.
func (t *Tail) End(e frame.End) error {
	defer t.listeners.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	kind := frame.KindEnd
	if e.Status == frame.Failed {
		kind = frame.KindFailure
	}
	for name, l := range t.heads {
		sendJSON(l, kind, e)
		t.heads.close(name)
	}
	return nil
}

// reportPatience is how long a stage that has failed and its head wait for each other.
const reportPatience = 2 * time.Second

// ReportFailure sends a failed end to the named heads, and returns once they have read it.
func ReportFailure(heads []string, end frame.End) {
	for _, name := range heads {
		l := dial(name)
		if l == nil {
			continue
		}
		_ = l.conn.SetDeadline(time.Now().Add(reportPatience))
		sendJSON(l, frame.KindFailure, end)
		// Without an end of its own, this connection would be taken for a tail that has died.
		sendJSON(l, frame.KindEnd, frame.End{Status: frame.Stopped})
		_, _ = io.Copy(io.Discard, l.conn)
		_ = l.conn.Close()
	}
}

// link is one side of a connection between a head and a stage. A nil link drops what it is given.
type link struct {
	conn net.Conn
	mu   sync.Mutex
	w    *frame.Writer
}

func newLink(conn net.Conn) *link {
	l := &link{conn: conn, w: frame.NewWriter(conn)}
	l.w.Start()
	return l
}

func (l *link) send(write func(*frame.Writer) error) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(write(l.w), l.w.Flush())
}

// sendJSON sends one frame. It ignores errors, since each side finds out in other ways that its peer has gone.
func sendJSON[T any](l *link, kind frame.Kind, v T) {
	_ = l.send(func(w *frame.Writer) error { return frame.WriteJSON(w, kind, v) })
}

// links holds a stage's connections by the names of their heads. Each head is dialled only once.
type links map[string]*link

// to returns the connection to a head, or nil if there can be none.
func (ls *links) to(name string) *link {
	if *ls == nil {
		*ls = links{}
	}
	if _, tried := (*ls)[name]; !tried {
		(*ls)[name] = dial(name)
	}
	return (*ls)[name]
}

func (ls links) close(name string) {
	if ls[name] != nil {
		_ = ls[name].conn.Close()
		ls[name] = nil
	}
}

func dial(name string) *link {
	// The name comes from the stream, so it must not lead out of the folder, or to a hub.
	if !strings.HasPrefix(name, "head-") || strings.Contains(name, "/") {
		return nil
	}
	dir, err := rundir.Path()
	if err != nil {
		return nil
	}
	conn, err := net.Dial("unix", filepath.Join(dir, name))
	if err != nil {
		return nil
	}
	l := newLink(conn)
	_ = l.w.Flush()
	return l
}
