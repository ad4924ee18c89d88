package hub

import (
	"io"
	"sync"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
)

// mailbox is a channel that never blocks its sender. Its length is bounded by readers' credit, or by AwaitShort.
type mailbox[T any] struct {
	mu      sync.Mutex
	changed sync.Cond
	items   []T
	closed  bool
}

func newMailbox[T any]() *mailbox[T] {
	b := new(mailbox[T])
	b.changed.L = &b.mu
	return b
}

func (b *mailbox[T]) Send(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		b.items = append(b.items, item)
		b.changed.Broadcast()
	}
}

// Close lets Receive return what is there, and then io.EOF.
func (b *mailbox[T]) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Broadcast()
}

func (b *mailbox[T]) Receive() (item T, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.items) == 0 {
		if b.closed {
			return item, io.EOF
		}
		b.changed.Wait()
	}
	item, b.items[0] = b.items[0], item
	b.items = b.items[1:]
	if len(b.items) == shortMailbox {
		b.changed.Broadcast()
	}
	return item, nil
}

func (b *mailbox[T]) Empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.items) == 0
}

const shortMailbox = 4096

// AwaitShort waits while the mailbox is long. That holds up a client which sends requests and reads no answers.
func (b *mailbox[T]) AwaitShort() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.items) > shortMailbox && !b.closed {
		b.changed.Wait()
	}
}

// upstream is the conversation that a hub has with the home for one client: a wire.Conn, or on the home a localTalk.
type upstream interface {
	Add(*wire.Msg) error
	Flush() error
	Receive() (*wire.Msg, error)
	Close()
}

// localTalk is a conversation with the home in this process.
type localTalk struct {
	*mailbox[*wire.Msg]
	home *runner
	talk *home.Talk
}

func (r *runner) openTalk(via *home.Link, hello *wire.Hello) *localTalk {
	t := &localTalk{mailbox: newMailbox[*wire.Msg](), home: r}
	r.do(func(*home.Home) { t.talk = via.Open(hello, t.mailbox) })
	return t
}

func (t *localTalk) Add(m *wire.Msg) error {
	t.AwaitShort()
	t.home.do(func(*home.Home) { t.talk.Handle(m) })
	return nil
}

func (t *localTalk) Flush() error { return nil }
func (t *localTalk) Close()       { t.home.do(func(*home.Home) { t.talk.Hangup() }) }
