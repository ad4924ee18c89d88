package hub

import (
	"io"
	"sync"

	"shellstreaming/internal/queue/hub/home"
	"shellstreaming/internal/queue/hub/wire"
)

// mailbox is a queue that never makes its sender wait. What bounds it is credit, or AwaitShort.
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

// AwaitShort holds up a client that asks and does not read the answers.
func (b *mailbox[T]) AwaitShort() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.items) > shortMailbox && !b.closed {
		b.changed.Wait()
	}
}

// upstream is a client's conversation with the home, as its hub holds it: a
// wire.Conn, or on the home itself a localTalk.
type upstream interface {
	Add(*wire.Msg) error
	Flush() error
	Receive() (*wire.Msg, error)
	Close()
}

// localTalk is a conversation with the home in this process.
type localTalk struct {
	*mailbox[*wire.Msg]
	keeper *keeper
	talk   *home.Talk
}

func (k *keeper) openTalk(via *home.Link, hello *wire.Hello) *localTalk {
	t := &localTalk{mailbox: newMailbox[*wire.Msg](), keeper: k}
	k.do(func(*home.Home) { t.talk = via.Open(hello, t.mailbox) })
	return t
}

func (t *localTalk) Add(m *wire.Msg) error {
	t.AwaitShort()
	t.keeper.do(func(*home.Home) { t.talk.Handle(m) })
	return nil
}

func (t *localTalk) Flush() error { return nil }
func (t *localTalk) Close()       { t.keeper.do(func(*home.Home) { t.talk.Hangup() }) }
