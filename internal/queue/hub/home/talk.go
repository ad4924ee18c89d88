package home

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"shellstreaming/internal/frame"
	"shellstreaming/internal/queue"
	"shellstreaming/internal/queue/books"
	"shellstreaming/internal/queue/hub/wire"
)

// Talk is one conversation with a client.
type Talk struct {
	h    *Home
	link *Link
	port Port
	over bool

	q      *state
	writer *writer
	reader *reader
}

type writer struct {
	talk *Talk
	id   frame.ID
	// missed is how long the writer has been disconnected, not counting the time in which its hub was away.
	missed  time.Duration
	options queue.WriterOptions
	header  *frame.Header
	shape   int
	ended   bool
	flow    meter
}

// Open starts a conversation with a client of the link's hub.
func (l *Link) Open(hello *wire.Hello, port Port) *Talk {
	h := l.h
	t := &Talk{h: h, link: l, port: port}
	l.talks[t] = true
	switch err := queue.CheckName(hello.Queue); {
	case l.hub.link != l:
		t.Hangup()
	case hello.Role == wire.RoleStatus:
		t.end(&wire.Msg{Status: &wire.Status{Queues: h.Status()}})
	case err != nil:
		t.refuse("%v", err)
	case hello.Role == wire.RoleRemove:
		if h.remove(hello.Queue) == 0 {
			t.refuse("there is no queue %s; ss-hub status lists them", hello.Queue)
		} else {
			t.end(&wire.Msg{Done: 1})
		}
	case hello.Role == wire.RoleEvents:
		t.openEvents(hello)
	case hello.Role == wire.RoleWrite && hello.Writer != nil:
		if t.find(hello) {
			t.openWriter(hello)
		}
	case hello.Role == wire.RoleRead && hello.Reader != nil && hello.ID != 0:
		if t.find(hello) {
			t.openReader(hello)
		}
	default:
		t.refuse("the hub does not know the request %q; upgrade shellstreaming on its host", hello.Role)
	}
	return t
}

// find sets the conversation's queue, unless the client cannot have it.
func (t *Talk) find(hello *wire.Hello) bool {
	h, name, known := t.h, hello.Queue, hello.Known
	if q := h.queues[name]; known != nil && known.Home == h.id && (q == nil || q.ID != known.Queue) {
		t.refuse("queue %s has been removed", name)
		return false
	}
	q := h.queue(name)
	if known != nil && known.Home != h.id {
		q.fail("its hub was started again, and has lost it; with --dir a hub keeps its queues")
	}
	if q.Books.Failure != "" {
		t.refuse("%s", q.failure())
		return false
	}
	t.q = q
	return true
}

func (t *Talk) welcome() *wire.Welcome { return &wire.Welcome{Home: t.h.id, Queue: t.q.ID} }

// reply sends m once all changes so far are stored, since m may promise them.
func (t *Talk) reply(m *wire.Msg) { t.h.after(func() { t.port.Send(m) }) }

func (t *Talk) refuse(format string, args ...any) {
	t.end(&wire.Msg{Error: fmt.Sprintf(format, args...)})
}

// end sends a last message, and leaves it to the client to hang up, so that the hang-up cannot overtake the message.
func (t *Talk) end(m *wire.Msg) {
	if !t.over {
		t.reply(m)
		t.detach()
	}
}

// Hangup ends the conversation, if it has not ended. A reader keeps its batches until its lease passes.
func (t *Talk) Hangup() {
	t.detach()
	delete(t.link.talks, t)
	t.port.Close()
}

func (t *Talk) detach() {
	if t.over {
		return
	}
	t.over = true
	if w := t.writer; w != nil {
		t.q.writers = slices.DeleteFunc(t.q.writers, func(other *writer) bool { return other == w })
		if w.header != nil && !w.ended {
			t.q.lostWriter = true
			if slices.ContainsFunc(w.header.Feeds, func(f frame.Feed) bool { return f.Reader != 0 }) {
				t.q.lostWorkers = append(t.q.lostWorkers, w)
			}
		}
	}
	switch r := t.reader; {
	case r == nil:
	case r.events == t:
		// Only the conversation for requests can tell whether the reader has died.
		r.events = nil
	case r.control == t:
		r.disconnect()
		if r.standby {
			t.q.forget(r)
		}
		t.q.settle()
	}
}

// Handle handles the client's next message. The home owns the blobs that it names from now on, and drops unused ones.
func (t *Talk) Handle(m *wire.Msg) {
	taken := false
	switch {
	case t.over:
	case t.writer != nil:
		taken = t.write(m)
	case t.reader != nil && t.reader.control == t:
		taken = t.read(m)
	}
	if !taken && m.Put != nil {
		t.h.drop(t.link.hub.ID, m.Put.Blob.ID)
	}
	if !taken && m.Ack != nil {
		t.h.drop(t.h.self, blobsOf(m.Ack.Notes)...)
	}
}

// Alive renews a reader's lease while a long message from the reader is still arriving.
func (t *Talk) Alive() {
	if !t.over && t.reader != nil {
		t.reader.heard = t.h.now
	}
}

func (t *Talk) openWriter(hello *wire.Hello) {
	if name, ok := strings.CutSuffix(t.q.name, queue.DeadSuffix); ok && !hello.Writer.Burial {
		t.refuse("queue %s takes only the dead batches of queue %s; choose another name", t.q.name, name)
		return
	}
	t.writer = &writer{talk: t, id: hello.ID, options: *hello.Writer}
	t.q.writers = append(t.q.writers, t.writer)
	t.q.lostWorkers = slices.DeleteFunc(t.q.lostWorkers, func(w *writer) bool { return w.id == hello.ID })
	t.reply(&wire.Msg{Welcome: t.welcome()})
}

func (t *Talk) write(m *wire.Msg) (taken bool) {
	q, w := t.q, t.writer
	switch {
	case m.Header != nil:
		version, shapes := q.Books.Version, len(q.Shapes)
		if q.Books.Announce(w.options, m.Header) != nil {
			q.saveMeta()
			q.dismiss(q.failure())
			return false
		}
		w.header, w.shape, q.lostWriter = m.Header, q.intern(books.ShapeOf(m.Header)), false
		if len(q.Shapes) != shapes && version == q.Books.Version && len(m.Header.Format) > 0 {
			q.Books.Version++ // so that readers which have no format yet get a new header
		}
		q.saveMeta()
	case m.Put != nil:
		place, err := placeOf(m.Put.Stub)
		if err != nil || w.header == nil {
			t.refuse("a batch for queue %s came with no place or no header", q.name)
			return false
		}
		taken, err = q.Books.Admit(place, m.Put.Records == 0)
		if err != nil {
			w.ended = true
			t.end(&wire.Msg{Error: err.Error(), Refused: true})
			return false
		}
		if taken {
			q.commit(storedBatch{Holder: t.link.hub.ID, Blob: m.Put.Blob, Stub: m.Put.Stub, Records: m.Put.Records, Shape: w.shape}, place)
			if w.options.Burial {
				q.h.tell(t.link.hub.ID, &wire.Msg{Taken: []wire.BlobID{m.Put.Blob.ID}})
			}
			w.flow.count(m.Put.Records, m.Put.Blob.Size)
		}
		t.reply(&wire.Msg{Done: m.Seq})
		return taken
	case m.End != nil:
		q.finish(w, *m.End)
		t.end(&wire.Msg{Done: m.Seq})
	}
	if !t.over {
		t.reply(&wire.Msg{Done: m.Seq})
	}
	q.settle()
	return false
}

func (q *state) finish(w *writer, end frame.End) {
	w.ended = true
	if q.Books.Finished() {
		return
	}
	if w.header == nil {
		w.header = new(frame.Header)
	}
	if end.Status == frame.Complete {
		q.awaitTakers(w.header.Feeds)
	}
	q.Books.Finish(w.header, end)
	q.saveMeta()
}
